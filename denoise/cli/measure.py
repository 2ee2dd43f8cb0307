"""`denoise measure`: save a noise profile."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from denoise.cli import terminal
from denoise.cli.options import FEEDBACK, FILES, with_options
from denoise.options import Options

_CROP = "X,Y,W,H: measure only this region of each upright image."


@with_options(
    "channels", "crop", "seed", "workers", "axes", "nodata", "max_megapixels", "overwrite", crop=_CROP
)
def measure(
    images: list[str],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", group=FILES)],
    recursive: Annotated[bool, Parameter(alias="-r", group=FILES)] = False,
    noise_only: Annotated[bool, Parameter(group=FILES)] = False,
    options: Options,
    json: Annotated[bool, Parameter(group=FEEDBACK)] = False,
    quiet: Annotated[bool, Parameter(alias="-q", group=FEEDBACK)] = False,
) -> int:
    """Measure the noise of frames from one camera and ISO, for use with --noise.

    Parameters
    ----------
    images
        Image files, folders or wildcards.
    output
        The .json file to write.
    recursive
        Look inside folders within folders.
    noise_only
        The images hold nothing but noise, as dark frames do. Keep its full 2-D spectrum, however coarse.
    json
        Print one line of JSON, and nothing else, on stdout.
    quiet
        Print no progress and no summary.
    """
    from json import dumps

    from denoise.files import FileError, check_writable, find_images
    from denoise.jobs.measuring import measure_files

    if output.suffix.lower() != ".json":
        raise FileError(output, "a noise profile is a JSON file; end its name in .json")
    check_writable(output, overwrite=options.overwrite)
    paths, refusals = find_images(images, recursive), terminal.Refusals()
    with terminal.progress_bar(quiet=quiet) as progress:
        noise = measure_files(
            paths, output, options, progress, terminal.warning, refusals.add, noise_only=noise_only
        )
    if noise is None:
        return 1

    used = len(paths) - len(refusals)
    if json:
        record = {"output": str(output), "sigma": noise.sigma, "kind": noise.kind}
        print(dumps(record | {"images": used, "failed": refusals}))
    elif not quiet:
        summary = noise.describe((0, noise.white_level) if noise.white_level else None)
        terminal.result(f"{output}, from {used} of {len(paths)} files: {summary}")
    return 1 if refusals else 0
