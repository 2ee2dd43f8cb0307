"""Read a sample's noise: its summary, how to even it out, and the context for reading the whole image."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from denoise.execute.pool import Pool
from denoise.noise.cells import Gauge
from denoise.noise.curves import BrightnessCurve, curve_from_skew, measured_curve, physical_curve
from denoise.noise.findings import Findings
from denoise.noise.model import UNCLIPPED, Noise
from denoise.noise.reader import Context
from denoise.noise.sample import Sample
from denoise.noise.stabiliser import Stabiliser

_FEWEST_CELLS = 4


class LocalReader(NamedTuple):
    """The reader, made ready for one kind of image. It sees the stabilised planes times `zoom`."""

    gauge: Gauge
    context: Context
    zoom: float


class Survey(NamedTuple):
    noise: Noise
    stabiliser: Stabiliser
    reader: LocalReader | None = None
    """None where the noise was declared."""
    variances: np.ndarray | None = None
    """What the reader found in the sample's cells, in stabilised units."""
    is_drawing: bool = False


def survey(sample: Sample, pool: Pool) -> Survey | None:
    """None where too little of the sample could show noise."""
    if (found := read_sample(sample, pool)) is None:
        return None
    is_drawing = len(sample.planes) < 4 and found.has("drawn")  # A mosaic comes straight from a sensor.
    developed = _is_developed(found)
    clipped = sample.piles if found.has("clipped") else UNCLIPPED
    curve = measured_curve(found.means[:, found.counted], found.variances[found.counted])
    # A camera's tone curve leaves no simple law, and the map follows its noise well enough.
    if not (developed or is_drawing) and (law := _law(found, clipped != UNCLIPPED)):
        curve, overall = law.normalised(found.means[:, found.varied])
        found = Findings(sample, Stabiliser(overall * sample.contrast, sample.centre, curve), pool)
    spectrum = found.spectrum()
    noise, zoom = Noise(found.stabiliser.sigma * spectrum, curve, clipped, developed), Noise(spectrum).sigma
    stabiliser = replace(found.stabiliser, zoom=zoom).unbiased(*sample.cells)
    local = LocalReader(found.gauge, found.reading.context, zoom)
    return Survey(noise, stabiliser, local, found.reading.variances / np.float32(zoom**2), is_drawing)


def read_sample(sample: Sample, pool: Pool) -> Findings | None:
    if len(sample.cells[0]) < _FEWEST_CELLS * len(sample.planes) or not sample.contrast:
        return None
    found = Findings(sample, Stabiliser(sample.contrast, sample.centre), pool)
    return found if found.varied.sum() >= _FEWEST_CELLS else None


def _is_developed(found: Findings) -> bool:
    """Whether it is a camera's noise. A grey one's is too like an instrument's to risk moving the mean."""
    luma, *chroma = found.spectrum()
    # Demosaicing weakens the finest noise. What is level up to there is film grain, or the picture's own.
    return len(chroma) == 2 and luma[3] > 1.1 * luma[-2] and found.has("developed", at_odds=0.25)


def _law(found: Findings, is_clipped: bool) -> BrightnessCurve | None:
    """How the noise follows the value, with gains in units of the sample's contrast."""
    is_white, cells = found.has("white"), found.sample.some_whole_cells
    if law := physical_curve(*found.by_value(), proven=len(found.sample.planes) == 4):  # A mosaic has one.
        return physical_curve(*found.by_value(as_seen=True), proven=True) if is_white else law
    return (
        curve_from_skew(cells, found.sample.contrast)
        if is_white and not is_clipped and len(cells) >= 16
        else None
    )
