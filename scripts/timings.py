"""Time everything that users call, on a small and a ten times larger input, and print one table.

    python scripts/timings.py                  every row, in about five minutes
    python scripts/timings.py fill analyze     these rows again; the others are printed as they were saved

Exits with status 1 if a larger input takes more than 12 times as long. Run nothing else meanwhile.
Needs the `benchmark` dependency group, the `raw` extra, and Linux or macOS.
"""

import json
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from common import ROOT, hardware, parser, run_command, timed
from workloads import ROWS, Inputs

MAX_RATIO = 12
SCALES = 1, 10
_ENOUGH_SECONDS, _MOST_RUNS = 1.5, 7


def seconds_of(run: Callable[[], object]) -> float:
    """The median of as many runs as fit into a moment, and at least one."""
    seconds = [timed(run)[1]]
    while sum(seconds) < _ENOUGH_SECONDS and len(seconds) < _MOST_RUNS:
        seconds.append(timed(run)[1])
    return median(seconds)


def measure(name: str, data: Path) -> dict:
    row: dict = {"library": [], "command": [], "peer": []}

    def command(arguments: list) -> None:
        row["megabytes"] = run_command(*arguments)[1]

    for scale in SCALES:
        with tempfile.TemporaryDirectory() as folder:
            work = ROWS[name](Inputs(data, Path(folder), scale))
            runs = {"library": work.library, "command": work.command and partial(command, work.command)}
            if scale == SCALES[0]:
                row |= {"title": work.title, "size": work.size, "peer_name": work.peer and work.peer.name}
                (runs["library"] or runs["command"])()  # Compiles or loads the kernels.
            if work.peer and (scale == SCALES[0] or not work.peer.is_slow):
                runs["peer"] = work.peer.run
            for way in filter(runs.get, runs):
                row[way].append(seconds_of(runs[way]))
    return row


def ratios(row: dict) -> list[float]:
    return [row[way][1] / row[way][0] for way in ("library", "command") if row[way]]


def cells(row: dict) -> list[str]:
    def times(seconds: list[float]) -> str:
        return " / ".join(f"{each:.{3 if each < 0.1 else 2 if each < 10 else 1}f}" for each in seconds)

    def ours(seconds: list[float]) -> list[str]:
        return [times(seconds), f"{seconds[1] / seconds[0]:.1f}"] if seconds else ["", ""]

    megabytes = f"{row['megabytes']:.0f}" if row["command"] else ""
    peer = f"{row['peer_name']}: {times(row['peer'])}" if row["peer"] else ""
    return [row["title"], row["size"], *ours(row["library"]), *ours(row["command"]), megabytes, peer]


def main() -> int:
    arguments = parser(__doc__)
    arguments.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}")
    arguments.add_argument(
        "--saved", type=Path, default=ROOT / "build" / "timings.json", help="where finished rows are kept"
    )
    options = arguments.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        arguments.error(f"there is no row {unknown.pop()!r}")
    warnings.simplefilter("ignore")
    options.saved.parent.mkdir(parents=True, exist_ok=True)
    saved = json.loads(options.saved.read_text()) if options.rows and options.saved.exists() else {}
    for name in options.rows or ROWS:
        saved[name], seconds = timed(measure, name, options.data)
        options.saved.write_text(json.dumps(saved, indent=1))
        print(f"{name}: measured in {seconds:.0f} s", file=sys.stderr)

    rows = [saved[name] for name in ROWS if name in saved]
    heads = ["Work", "Small input", "Library, s", "Ratio", "Command, s", "Ratio", "Peak MB", "Peer, s"]
    print(hardware(), end="\n\n")
    for line in heads, ["---"] * len(heads), *map(cells, rows):
        print("|", " | ".join(line), "|")
    return int(any(ratio > MAX_RATIO for row in rows for ratio in ratios(row)))


if __name__ == "__main__":
    sys.exit(main())
