"""`denoise learn`: save a dictionary."""

import itertools
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from denoise.cli import terminal
from denoise.cli.settings import FEEDBACK, FILES, CommonSettings, in_command_terms

if TYPE_CHECKING:
    from denoise.cli.parts import Part

_DEFAULTS = CommonSettings()


def learn(
    images: list[str],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", group=FILES)],
    recursive: Annotated[bool, Parameter(alias="-r", group=FILES)] = False,
    settings: CommonSettings = _DEFAULTS,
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

    from denoise.files import FileError, atomic_write, check_writable, find_images

    start = time.perf_counter()
    settings.check()
    if output.suffix.lower() != ".npz":
        raise FileError(output, "a dictionary is a NumPy archive; end its name in .npz")
    check_writable(output, overwrite=settings.overwrite)
    paths = find_images(images, recursive)
    unreadable: list[Path] = []
    parts = _read_parts(paths, settings, unreadable)
    first = next(parts, None)
    if first is None:
        return 1

    from denoise.restore.api import learn_dictionary

    for_pixels, for_masks = _twice(itertools.chain([first], parts))
    del first
    with warnings.catch_warnings(record=True) as caught, terminal.progress_bar(quiet=quiet) as progress:
        warnings.simplefilter("always", UserWarning)
        progress("learning", 0)
        dictionary = learn_dictionary(
            (part.pixels for part in for_pixels),
            masks=(part.mask for part in for_masks),
            sigma=settings.sigma,
            preset=settings.preset,
            channel_axis=-1,
            channels="rgb",
            seed=settings.seed,
            workers=settings.workers,
            progress=progress,
        )
    for message in dict.fromkeys(in_command_terms(note.message) for note in caught):
        terminal.warning(message)
    with atomic_write(output, overwrite=settings.overwrite) as temporary, temporary.open("wb") as file:
        dictionary.save(file)

    atoms, used, seconds = len(dictionary.atoms), len(paths) - len(unreadable), time.perf_counter() - start
    if json:
        record = {
            "output": str(output),
            "atoms": atoms,
            "patch_shape": dictionary.patch_shape,
            "images": used,
        }
        print(dumps(record | {"failed": list(map(str, unreadable)), "seconds": round(seconds, 3)}))
    elif not quiet:
        shape = "×".join(map(str, dictionary.patch_shape))
        terminal.result(
            f"{output}: {atoms} atoms of {shape} from {used} of {len(paths)} files in {seconds:.1f} s"
        )
    return 1 if unreadable else 0


def _read_parts(paths: list[Path], settings: CommonSettings, unreadable: list[Path]) -> Iterator["Part"]:
    from denoise.cli.parts import split
    from denoise.files import FileError, read_image

    for path in paths:
        try:
            pictures = read_image(path, replace(settings.read_options, lazy=True)).pictures
        except FileError as error:
            terminal.error(error)
            unreadable.append(path)
            continue
        for picture in pictures:
            yield from split(picture, settings.nodata_of(picture))


def _twice(parts: Iterator["Part"]) -> list[Iterator["Part"]]:
    """Like `itertools.tee`, which would keep dozens of images in memory after both sides have passed them."""
    queues: list[list[Part]] = [[], []]

    def side(queue: list["Part"]) -> Iterator["Part"]:
        while True:
            if not queue:
                if (part := next(parts, None)) is None:
                    return
                for each in queues:
                    each.append(part)
            yield queue.pop(0)

    return [side(queue) for queue in queues]
