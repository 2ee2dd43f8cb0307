"""`denoise learn`: save a dictionary."""

import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from denoise.cli import terminal
from denoise.cli.options import FEEDBACK, FILES, with_options
from denoise.options import Options


@with_options(
    "preset", "sigma", "channels", "seed", "workers", "axes", "nodata", "max_megapixels", "overwrite"
)
def learn(
    images: list[str],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", group=FILES)],
    recursive: Annotated[bool, Parameter(alias="-r", group=FILES)] = False,
    options: Options,
    json: Annotated[bool, Parameter(group=FEEDBACK)] = False,
    quiet: Annotated[bool, Parameter(alias="-q", group=FEEDBACK)] = False,
) -> int:
    """Learn one dictionary from clean or noisy images, for use with --dictionary.

    Parameters
    ----------
    images
        Image files, folders or wildcards.
    output
        The .npz file to write.
    recursive
        Look inside folders within folders.
    json
        Print one line of JSON, and nothing else, on stdout.
    quiet
        Print no progress and no summary.
    """
    from json import dumps

    from denoise.files import FileError, check_writable, find_images
    from denoise.jobs.learning import learn_from_files

    start = time.perf_counter()
    if output.suffix.lower() != ".npz":
        raise FileError(output, "a dictionary is a NumPy archive; end its name in .npz")
    check_writable(output, overwrite=options.overwrite)
    paths, unreadable = find_images(images, recursive), terminal.Refusals()
    with terminal.progress_bar(quiet=quiet) as progress:
        dictionary = learn_from_files(paths, output, options, progress, terminal.warning, unreadable.add)
    if dictionary is None:
        return 1

    atoms, used, seconds = len(dictionary.atoms), len(paths) - len(unreadable), time.perf_counter() - start
    if json:
        record = {"output": str(output), "atoms": atoms, "patch_shape": dictionary.patch_shape}
        record |= {"images": used, "failed": unreadable, "seconds": round(seconds, 3)}
        print(dumps(record))
    elif not quiet:
        shape = "×".join(map(str, dictionary.patch_shape))
        terminal.result(
            f"{output}: {atoms} atoms of {shape} from {used} of {len(paths)} files in {seconds:.1f} s"
        )
    return 1 if unreadable else 0
