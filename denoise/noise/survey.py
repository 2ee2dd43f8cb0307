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
    is_drawing, developed = found.has("drawn"), found.has("developed")
    clipped = sample.piles if found.has("clipped") else UNCLIPPED
    curve = measured_curve(found.means[:, found.counted], found.variances[found.counted])

    def evened(law: BrightnessCurve, values: np.ndarray) -> Findings:
        gains, overall = law.normalised(values)
        return Findings(sample, Stabiliser(overall * sample.contrast, sample.centre, gains), pool)

    # A camera's tone curve leaves no simple law, and the map follows its noise well enough.
    if not (developed or is_drawing):
        values = found.means[:, found.varied]
        if law := physical_curve(*found.by_value(), proven=False):
            # Noise is read better once it is nearly even, so the law is fitted twice.
            law = physical_curve(*evened(law, values).by_value(), proven=True) or law
        elif found.has("white") and clipped == UNCLIPPED and len(whole := sample.some_whole_cells) >= 16:
            law = curve_from_skew(whole, sample.contrast)
        if law:
            found = evened(law, values)
            curve = found.stabiliser.curve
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
