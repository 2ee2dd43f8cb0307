"""Giving an output the sidecars of its source.

People go on to rate and edit the outputs, so a sidecar that is already there may hold hours of work. Each
one that we write ends in a seal, which is a digest of its content and its output's name. Only a sidecar
whose seal still fits is ever replaced or deleted.
"""

import hashlib
import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from denoise.files import FileError, atomic_write
from denoise.files.errors import UnsupportedError, reason
from denoise.files.names import is_same_file
from denoise.files.sidecar_contents import adapted
from denoise.files.sidecars import Sidecar, find_sidecars, is_raw_name
from denoise.jobs.job import Job
from denoise.notices import Notice

_SEAL = re.compile(rb"\n(?:<!--|#) copied by denoise, seal \w+(?: -->)?\r?\n?")
_one_at_a_time = threading.Lock()  # The jobs of a RAW+JPEG pair write the same sidecar.


def with_sidecars(jobs: list[Job]) -> list[Job]:
    """Find each job's sidecars. Where two outputs share one, it gets the form that suits the raw file."""
    found = [find_sidecars(job.source, job.output) for job in jobs]
    sharing = defaultdict(list)
    for sidecar in (each for own in found for each in own):
        sharing[sidecar.path, sidecar.target].append(sidecar)

    def shared(sidecar: Sidecar) -> Sidecar:
        first, *others = sorted(
            sharing[sidecar.path, sidecar.target], key=lambda each: not is_raw_name(each.image)
        )
        return replace(first, other_outputs=tuple(each.output for each in others))

    return [replace(job, sidecars=tuple(map(shared, own))) for job, own in zip(jobs, found, strict=True)]


def sidecar_losses(job: Job) -> Iterator[Notice]:
    """Name what the output's sidecars will lack. Of two jobs that share one, only the first does."""
    for sidecar in job.sidecars:
        if sidecar.image == job.source and (notice := _content(sidecar, job)[1]):
            yield Notice(notice)


def write_sidecars(job: Job, *, is_resumed: bool = False) -> list[Notice]:
    """Bring the output's sidecars up to date, and say which ones could not be."""
    notices = []
    with _one_at_a_time:
        if not is_resumed:
            _remove_orphans(job)
        for sidecar in job.sidecars:
            content = _content(sidecar, job)[0]
            try:
                if sidecar.target and content and not _write(sidecar, sidecar.target, content, job):
                    problem = f"{sidecar.target} has other content, and is left as it is"
                    remedy = f"to get a copy of {sidecar.path.name}, delete it and run again"
                    notices += [Notice(f"{problem}; {remedy}")] * (
                        sidecar.image == job.source and not is_resumed
                    )
            except FileError as error:
                notices.append(Notice(*error.parts))
    return notices


def _content(sidecar: Sidecar, job: Job) -> tuple[bytes, str | None]:
    """Return what to write, which is empty if nothing is, and a warning."""
    name, is_crop = sidecar.path.name, bool(job.options.crop)
    if sidecar.target is None:
        return b"", f"not kept: the edits in {name}, whose format is closed"
    try:
        content, losses = adapted(sidecar, is_crop=is_crop)
    except (UnsupportedError, OSError) as error:
        return b"", f"not kept: {name} ({reason(error)})"
    if is_same_file(sidecar.path, sidecar.target):
        # The output replaces its input, or lies beside it under the same stem.
        is_its_own = is_same_file(sidecar.image, sidecar.output) and not sidecar.has_raw_twin
        if not losses or not (is_crop or is_raw_name(sidecar.image)):
            return b"", None
        if not is_its_own:
            misfits = f"but these do not fit it: {', '.join(losses)}"
            return b"", f"{name} now also goes with {sidecar.output.name}, {misfits}; choose another name"
    return content, f"not kept in {sidecar.target.name}: {', '.join(losses)}" if losses else None


def _write(sidecar: Sidecar, target: Path, content: bytes, job: Job) -> bool:
    """Return False if a sidecar is in the way that is not ours to replace."""
    content = _SEAL.sub(b"", content)  # The source may be an earlier output.
    is_there = os.path.lexists(target)
    if not is_same_file(sidecar.path, target):
        if is_there and _SEAL.sub(b"", _read(target)) == content:
            return True
        is_ours = any(_is_sealed(target, each) for each in (sidecar.output, *sidecar.other_outputs))
        # A table of numbers has no room for a seal, and is replaced along with its image.
        if is_there and not (job.options.overwrite if sidecar.is_gradient_table else is_ours):
            return False
        content = content if sidecar.is_gradient_table else _sealed(content, target, sidecar.output)
    with atomic_write(target, overwrite=is_there, sources=[sidecar.path]) as temporary:
        temporary.write_bytes(content)
    return True


def _remove_orphans(job: Job) -> None:
    """A replaced output's sidecars would give their rating to the new picture."""
    wanted = [path for each in job.sidecars for path in (each.path, each.target) if path]
    for old in find_sidecars(job.output, job.output):
        is_wanted = old.has_raw_twin or any(is_same_file(old.path, each) for each in wanted)
        if not is_wanted and _is_sealed(old.path, job.output):
            with suppress(OSError):
                old.path.unlink()


def _sealed(content: bytes, path: Path, output: Path) -> bytes:
    seal = hashlib.sha256(os.fsencode(output.name) + content).hexdigest()[:16]
    comment = "<!-- {} -->" if path.suffix.lower() == ".xmp" else "# {}"
    return b"%b\n%b\n" % (content, comment.format(f"copied by denoise, seal {seal}").encode())


def _is_sealed(path: Path, output: Path) -> bool:
    content = _read(path)
    return content == _sealed(_SEAL.sub(b"", content), path, output)


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else b""
    return b""
