"""Learning a dictionary from files."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from denoise.files import FileError, atomic_write, read_image
from denoise.files.picture import Picture
from denoise.learning.from_images import learn_from_images
from denoise.notices import Notice, Progress
from denoise.options import Options
from denoise.pictures.planes import channel_groups
from denoise.pictures.source import read_options
from denoise.pictures.stated_noise import with_checked_noise
from denoise.sparse.dictionary import Dictionary


def learn_from_files(
    paths: list[Path], output: Path, options: Options,
    progress: Progress, notify: Callable[[Notice], None], refuse: Callable[[FileError], None],
) -> Dictionary | None:  # fmt: skip
    """Learn from the files that can be read, and save the result. Return None if none can."""
    how = replace(read_options(options), lazy=True, sensor=True)
    used: list[Path] = []

    def pictures() -> Iterator[Picture]:
        for path in paths:
            try:
                file = read_image(path, how)
            except FileError as error:
                refuse(error)
                continue
            used.append(path)
            notices = file.notices
            checked = [with_checked_noise(picture, options, notices.append) for picture in file.pictures]
            for notice in notices:
                notify(Notice(path, ": ", notice))
            yield from checked

    sources = (source for picture in pictures() for source in channel_groups(picture, options))
    if (first := next(sources, None)) is None:
        return None
    remaining = itertools.chain(iter([first]), sources)
    del first  # Only one image is to be in memory at a time.
    progress("learning", 0)
    dictionary = learn_from_images(remaining, options, lambda done: progress("learning", done))
    with atomic_write(output, overwrite=options.overwrite, sources=used) as temporary:
        dictionary.save(temporary)
    return dictionary
