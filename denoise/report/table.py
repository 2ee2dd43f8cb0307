"""The table of mean scores as text, shared by the terminal and the page."""

from dataclasses import dataclass, replace

from denoise.report.records import REAL, Comparison, Mean, Record, mean_seconds, summarize
from denoise.report.style import decibels


@dataclass(frozen=True)
class Cell:
    text: str
    best: bool = False


@dataclass(frozen=True)
class Row:
    method: str
    cells: list[Cell]  # PSNR, then SSIM, at each level
    seconds: str


@dataclass(frozen=True)
class ScoreTable:
    levels: list[str]
    rows: list[Row]
    note: str


def score_table(records: list[Record]) -> ScoreTable:
    """One row for the noisy images, then one for each method."""
    untouched = {
        (record.image, record.level): replace(
            record, method="", psnr=record.noisy_psnr, ssim=record.noisy_ssim
        )
        for record in records
    }
    means = {(mean.method, mean.level): mean for mean in summarize([*untouched.values(), *records])}
    levels = sorted({record.level for record in records}, key=lambda level: level or 0)
    rivals = [mean for mean in means.values() if mean.method and mean.complete]
    rows = [
        Row(
            method or "(noisy)",
            [cell for level in levels for cell in _cells(means.get((method, level)), rivals)],
            format_seconds(mean_seconds(record for record in records if record.method == method)),
        )
        for method in dict.fromkeys(method for method, _ in means)
    ]
    complete = all(mean.complete for mean in means.values())
    note = "" if complete else "A mean marked * lacks some images, so it is neither ranked nor plotted."
    return ScoreTable(["Real noise" if level is None else f"σ = {level:g}" for level in levels], rows, note)


def describe(comparison: Comparison) -> str:
    """Say in a sentence or two what was measured."""
    settings, count = comparison.settings, len({record.image for record in comparison.records})
    images = f"{count} image{'s' if count != 1 else ''}"
    ranges = {f"{low:g}..{high:g}" for low, high in settings["value_ranges"].values()}
    if ranges != {"0..255"}:
        images += f" of range {', '.join(sorted(ranges)) if len(ranges) < 4 else 'listed in results.json'}"
    if settings["noise"] in (REAL, "poisson"):
        kind = "real noise" if settings["noise"] == REAL else f"Poisson noise, seed {settings['seed']}"
        aided = "the others got variance stabilisation, and the σ that suits each image best"
        return f"{images} with {kind}. Our methods estimated the noise; {aided}."
    told = "Our methods estimated the noise; the others were" if settings["blind"] else "Every method was"
    return f"{images} with {settings['noise'].capitalize()} noise, seed {settings['seed']}. {told} given σ."


def format_seconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.3f}"


def _cells(mean: Mean | None, rivals: list[Mean]) -> list[Cell]:
    if mean is None:
        return [Cell("–"), Cell("–")]
    if not mean.complete:
        return [Cell(f"*{decibels(mean.psnr)}"), Cell(f"*{mean.ssim:.3f}")]
    rivals = [rival for rival in rivals if rival.level == mean.level]
    ranked = mean in rivals
    return [
        Cell(decibels(mean.psnr), ranked and mean.psnr == max(rival.psnr for rival in rivals)),
        Cell(f"{mean.ssim:.3f}", ranked and mean.ssim == max(rival.ssim for rival in rivals)),
    ]
