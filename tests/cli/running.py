"""Running the command, in this process or in one of its own."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass

from denoise.cli import main


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    def refusal(self):
        """The one line of a run that stopped before any work."""
        assert self.status != 0
        (line,) = self.stderr.splitlines()
        assert line.startswith("error: ")
        return line


def run(*arguments):
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        status = main([str(argument) for argument in arguments])
    return Run(status, stdout.getvalue(), stderr.getvalue())


def succeed(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.stderr
    return result


def start(*arguments, before="", after="", **options):
    """Start the command in a new process, with Python statements to run `before` and `after` it."""
    code = f"import sys\n{before}\nfrom denoise.cli import main\nstatus = main()\n{after}\nsys.exit(status)"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], **streams | options)


def finish(process):
    try:
        stdout, stderr = process.communicate(timeout=120)
    finally:
        process.kill()
    return Run(process.returncode, stdout, stderr)


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
