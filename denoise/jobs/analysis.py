"""Analysing a file's patches, and writing the results into a folder."""

from collections.abc import Callable
from pathlib import Path

from denoise.analysis.image import analyze
from denoise.analysis.result import Analysis
from denoise.files import FileError, check_folder, read_image
from denoise.files.appearance import as_seen, visible_pixels, visible_profile
from denoise.files.picture import Picture
from denoise.files.reading import check_showable
from denoise.jobs.scores import in_units_of
from denoise.notices import Notice, Progress
from denoise.options import Options
from denoise.pictures.source import read_options
from denoise.report.analysis import OUTPUT_NAMES, write_analysis


def analyze_file(
    source: Path,
    folder: Path,
    clusters: int,
    options: Options,
    progress: Progress,
    notify: Callable[[Notice], None],
) -> Analysis:
    def read(path: Path) -> Picture:
        """Read the first frame as it looks on white, so that colour under transparency stays hidden."""
        file = read_image(path, read_options(options))
        (picture, *others), notices = file.pictures, file.notices
        check_showable(picture, path)
        if others or picture.frame_count > 1 or picture.bands:
            notices.append(Notice("holds several frames or channels, and only the first is analysed"))
        for notice in notices:
            notify(Notice(path, ": ", notice))
        return as_seen(picture.first_frame())

    sources = [source, options.reference or source]
    check_folder(folder, OUTPUT_NAMES, sources, overwrite=options.overwrite)
    picture = read(source)
    clean, data_range = in_units_of(picture, read(options.reference)) if options.reference else (None, None)
    try:
        analysis = analyze(
            visible_pixels(picture),
            reference=clean, data_range=data_range, value_range=picture.value_range, n_clusters=clusters,
            sigma=options.sigma, preset=str(options.preset), seed=options.seed, workers=options.workers,
            progress=progress, notify=lambda notice: notify(Notice(source, ": ", notice)),
        )  # fmt: skip
    except ValueError as error:
        raise FileError(source, error) from error
    progress("writing the report", 1)
    write_analysis(
        analysis,
        folder,
        name=source.name,
        workers=options.workers,
        profile=visible_profile(picture),
        sources=sources,
    )
    return analysis
