"""How much memory a file's job needs, and how much a batch may take."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path

from denoise.jobs.preparation import Prepared

# A job's peak was measured at up to this many bytes for the work, and so many times its input and result.
_WORKING_BYTES, _COPIES = 2**28, 3
_ASSUMED_BYTES = 2**32  # Where the system does not say, this much is taken to be available.
_CGROUPS = Path("/sys/fs/cgroup")


def needed_bytes(prepared: Prepared) -> float:
    """A streamed file runs alone, since it has counted on all the free disk space."""
    sizes = (
        part.picture.pixels.nbytes + part.before.pixels.size * part.dtype.itemsize for part in prepared.parts
    )
    return math.inf if prepared.streamed_bytes else _WORKING_BYTES + _COPIES * sum(sizes)


def spare_bytes() -> int:
    """Return half of the available memory. The rest is for other programs, and for errors of the estimate."""
    return max(1, min([_available(), *_limits()]) // 2)


def _available() -> int:
    with suppress(OSError):
        if found := re.search(r"MemAvailable: *(\d+) kB", Path("/proc/meminfo").read_text()):
            return int(found[1]) * 1024
    with suppress(AttributeError, ValueError, OSError):  # macOS tells only the total.
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    return _ASSUMED_BYTES


def _limits() -> list[int]:
    """Return the limits of this process's container or cluster job, which Linux keeps in control groups."""
    limits = []
    with suppress(OSError):
        for controller, group in re.findall(
            r"(?m)^\d+:(memory|):/(.*)", Path("/proc/self/cgroup").read_text()
        ):
            name = "memory.limit_in_bytes" if controller else "memory.max"  # These are versions 1 and 2.
            for folder in Path(group), *Path(group).parents:
                with suppress(OSError, ValueError):
                    limits.append(int((_CGROUPS / controller / folder / name).read_text()))
    return limits
