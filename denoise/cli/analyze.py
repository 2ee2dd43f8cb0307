"""`denoise analyze`: map an image's kinds of patch and its outliers."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from denoise.cli import terminal
from denoise.cli.settings import CommonSettings, PresetName

if TYPE_CHECKING:
    from denoise.analysis.result import Analysis
    from denoise.files.picture import Picture


def analyze(
    image: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    reference: Path | None = None,
    clusters: int = 6,
    preset: PresetName = "balanced",
    sigma: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    axes: str | None = None,
    max_megapixels: float = CommonSettings.max_megapixels,
    overwrite: bool = False,
    json: bool = False,
    quiet: Annotated[bool, Parameter(alias="-q")] = False,
) -> int:
    """Show what an image is made of, where its hot pixels are, and where denoising helps most.

    Parameters
    ----------
    image
        A grey or colour image; of several frames, the first.
    output
        The folder for the pictures, analysis.json and report.html.
    reference
        A clean copy of the image: denoise it, and give the PSNR gained in each cluster.
    clusters
        How many kinds of patch to tell apart, from 2 to 8.
    preset
        The denoiser whose atoms are counted and whose gain is measured.
    sigma
        Deviation of white noise, in the image's own units. By default the noise is measured.
    seed
        Seed of the random choices.
    workers
        Threads to use; all allowed cores by default. The result does not depend on it.
    axes
        The axes of a TIFF, Zarr or .npy array, as in ZCYX: C is channels, S is RGB(A), others are frames.
    max_megapixels
        Refuse a file that claims more pixels than this.
    overwrite
        Replace an earlier analysis in the folder.
    json
        Print analysis.json instead of the table.
    quiet
        Print no progress and no table.
    """
    settings = CommonSettings(
        sigma=sigma, seed=seed, workers=workers, axes=axes, max_megapixels=max_megapixels
    )
    settings.check()

    from denoise.analysis.image import analyze as analyze_image
    from denoise.cli.scores import in_units_of
    from denoise.files import FileError, check_folder
    from denoise.files.appearance import visible_pixels
    from denoise.report.analysis import OUTPUT_NAMES, write_analysis

    check_folder(output, OUTPUT_NAMES, [image, reference or image], overwrite=overwrite)
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", UserWarning)
        picture = _read(image, settings)
        clean, data_range = in_units_of(picture, _read(reference, settings)) if reference else (None, None)
        with terminal.progress_bar(image.name, quiet=quiet) as progress:
            try:
                analysis = analyze_image(
                    visible_pixels(picture),
                    reference=clean,
                    data_range=data_range,
                    value_range=picture.value_range,
                    n_clusters=clusters,
                    sigma=sigma,
                    preset=preset,
                    seed=seed,
                    workers=workers,
                    progress=progress,
                )
            except ValueError as error:
                raise FileError(image, str(error)) from error
            progress("writing the report", 1)
            write_analysis(analysis, output, name=image.name, workers=workers)
    for message in dict.fromkeys(str(n.message) for n in notices if issubclass(n.category, UserWarning)):
        terminal.warning(f"{image}: {message}")

    if json:
        print((output / "analysis.json").read_text(encoding="utf-8"), end="")
    elif not quiet:
        _print_summary(analysis)
        terminal.result(f"Open {output / 'report.html'} for the maps.")
    return 0


def _read(path: Path, settings: CommonSettings) -> "Picture":
    """Read the first frame as it looks on a white page, so that colour under transparency stays hidden."""
    from denoise.files import read_image
    from denoise.files.appearance import as_seen

    picture, *others = read_image(path, settings.read_options).pictures
    if others or picture.frame_count > 1 or picture.bands:
        terminal.warning(f"{path}: holds several frames or channels, and only the first is analysed")
    return as_seen(replace(picture, pixels=picture.frames()[0], frame_axes=""))


def _print_summary(analysis: "Analysis") -> None:
    from denoise.report.analysis import amount
    from denoise.report.analysis_plots import percent
    from denoise.report.style import decibels

    rows = [["cluster", "share", "contrast", "atoms", "gain dB" if analysis.score else ""]]
    for label, cluster in enumerate(analysis.clusters):
        gain = decibels(cluster.score.gain) if cluster.score else ""
        atoms = f"{cluster.mean_atoms:.2f}"
        rows.append([str(label), percent(cluster.share), amount(cluster.contrast), atoms, gain])
    for first, *cells in rows:
        terminal.result((f"{first:<7}" + "".join(f"{cell:>10}" for cell in cells)).rstrip())
    if analysis.score:
        terminal.result(
            f"PSNR {decibels(analysis.score.before)} -> {decibels(analysis.score.after)} dB "
            f"(range {amount(analysis.data_range or 0)})"
        )
    terminal.result(f"Likely hot pixels: {len(analysis.hot_pixels):,}")
