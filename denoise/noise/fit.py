"""Estimate a sample's noise: its summary, its variance stabiliser, and what is needed to map it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from denoise.execute.pool import Pool
from denoise.image.color import PlaneKind
from denoise.noise.cells import ValueStatistics
from denoise.noise.curves import BrightnessCurve, curve_from_skew, measured_curve, physical_curve
from denoise.noise.direction import directional_power
from denoise.noise.estimator import ImageContext
from denoise.noise.line import NoiseLine, fit_line
from denoise.noise.model import UNCLIPPED, FullSpectrumNoise, Noise
from denoise.noise.prewhitening import Prewhitener
from denoise.noise.sample import Sample
from denoise.noise.stabiliser import Stabiliser
from denoise.noise.statistics import CellStatistics
from denoise.noise.units import NoiseUnits

_FEWEST_CELLS = 4


class LocalEstimator(NamedTuple):
    """The estimator, made ready for one kind of image. It sees the stabilised planes times `zoom`."""

    value_statistics: ValueStatistics
    context: ImageContext
    zoom: float


class NoiseFit(NamedTuple):
    noise: Noise
    units: NoiseUnits
    estimator: LocalEstimator | None = None
    """None where the noise is the same everywhere once it is stabilised, or was declared."""
    variances: np.ndarray | None = None
    """What the estimator found in the sample's cells, in the steps' units."""
    is_drawing: bool = False
    whitened_noise: Noise | None = None
    """What the units' prewhitener, if there is one, makes of the noise."""

    @classmethod
    def uniform(cls, noise: Noise, sample: Sample) -> "NoiseFit":
        """For noise that is just as its summary says at every place."""
        stabiliser = Stabiliser(noise.sigma or 1, sample.centre, noise.curve).unbiased(*sample.cells)
        if not isinstance(noise, FullSpectrumNoise) or noise.is_white:
            return cls(noise, NoiseUnits(stabiliser))
        prewhitener = Prewhitener.for_power((noise.spectrum_2d / noise.sigma) ** 2)
        return cls(
            noise,
            NoiseUnits(stabiliser, prewhitener),
            whitened_noise=Noise.from_sigma(1, len(noise.spectrum)),
        )


def fit_noise(sample: Sample, pool: Pool) -> NoiseFit | None:
    """None where too little of the sample could show noise."""
    if sample.kind is PlaneKind.MOSAIC and (line := fit_line(sample)):
        return NoiseFit.uniform(_noise_of_sensor(line, sample, pool), sample)
    if (found := cell_statistics(sample, pool)) is None:
        return None
    is_drawing = sample.kind is not PlaneKind.MOSAIC and found.has("drawn")
    developed = _is_developed(found)
    clipped = sample.saturation_levels if found.has("clipped") else UNCLIPPED
    curve = measured_curve(found.means[:, found.counted], found.variances[found.counted])
    # A camera's tone curve leaves no simple noise model, and the map follows its noise well enough.
    if not (developed or is_drawing) and (model := _physical_model(found, clipped != UNCLIPPED)):
        gains, overall = model.normalised(found.means[:, found.varied])
        stabiliser = Stabiliser(overall * sample.contrast, sample.centre, gains)
        # In a float image with no noise, the model is of rounding errors, and resolves no pixel.
        if stabiliser.resolves(sample.planes, sample.valid).sum() > sample.valid.sum() / 2:
            curve, found = gains, CellStatistics(sample, stabiliser, pool)
    fit = _summary(found)
    fit = fit._replace(noise=replace(fit.noise, curve=curve, clipped=clipped, developed=developed))
    if is_drawing or not found.has("directional"):
        return fit._replace(is_drawing=is_drawing)
    return _with_direction(fit, found, pool) or fit


def cell_statistics(sample: Sample, pool: Pool) -> CellStatistics | None:
    if len(sample.cells[0]) < _FEWEST_CELLS * len(sample.planes) or not sample.contrast:
        return None
    found = CellStatistics(sample, Stabiliser(sample.contrast, sample.centre), pool)
    return found if found.varied.sum() >= _FEWEST_CELLS else None


def clipping_of(sample: Sample, pool: Pool) -> tuple[float, float]:
    """Photon counts pile up at zero without being clipped, so the estimator judges that."""
    found = cell_statistics(sample, pool) if sample.saturation_levels != UNCLIPPED else None
    return sample.saturation_levels if found and found.has("clipped") else UNCLIPPED


def _summary(found: CellStatistics) -> NoiseFit:
    spectrum = found.spectrum
    noise, zoom = Noise(found.stabiliser.sigma * spectrum), Noise(spectrum).sigma
    stabiliser = replace(found.stabiliser, zoom=zoom).unbiased(*found.sample.cells)
    estimator = LocalEstimator(found.value_statistics, found.output.context, zoom)
    return NoiseFit(noise, NoiseUnits(stabiliser), estimator, found.output.variances / np.float32(zoom**2))


def _with_direction(fit: NoiseFit, found: CellStatistics, pool: Pool) -> NoiseFit | None:
    """Measure the 2-D spectrum, prewhiten the sample by it, and estimate the noise that is then left."""
    sample, noise = found.sample, fit.noise
    valid = fit.units.stabiliser.resolves(sample.planes, sample.noisy)
    cell_variances = found.variances.reshape(found.output.variances.shape[:3]) / fit.units.stabiliser.zoom**2
    power = directional_power(fit.units.from_windows(sample.planes, valid), valid, cell_variances)
    if power is None:
        return None
    prewhitener = Prewhitener.for_power(power)
    whitened, units = replace(fit.units, prewhitener=prewhitener).as_seen_by_steps(sample)
    inner = _summary(CellStatistics(whitened, units.stabiliser, pool))
    sigma = inner.noise.sigma
    spectrum_2d = np.sqrt(power / power.mean()) * noise.sigma
    return inner._replace(
        noise=FullSpectrumNoise.of(spectrum_2d, curve=noise.curve, clipped=noise.clipped),
        units=replace(fit.units, prewhitener=prewhitener.divided_by(sigma)),
        whitened_noise=inner.noise.scaled(1 / sigma),
    )


def _noise_of_sensor(line: NoiseLine, sample: Sample, pool: Pool) -> Noise:
    """A raw file's noise is white, and its variance follows one line over the whole frame."""
    values = sample.planes[:, sample.valid][:, ::7]
    brightest = max(float(values.max()), line.darkest + sample.contrast)
    curve, sigma = line.as_curve(brightest).normalised(values)
    # Some cameras cut their noise off at black. Only then is the estimator needed.
    clipped = clipping_of(sample, pool) if np.isfinite(sample.saturation_levels[0]) else UNCLIPPED
    return replace(Noise.from_sigma(sigma, len(values)), curve=curve if line.slope else None, clipped=clipped)


def _is_developed(found: CellStatistics) -> bool:
    """Whether it is a camera's noise. A grey one's is too like an instrument's to risk moving the mean."""
    luma = found.spectrum[0]
    # Demosaicing weakens the finest noise. What is level up to there is film grain, or the picture's own.
    is_weaker_when_fine = luma[3] > 1.1 * luma[-2]
    return found.sample.kind is PlaneKind.RGB and is_weaker_when_fine and found.has("developed", at_odds=0.25)


def _physical_model(found: CellStatistics, is_clipped: bool) -> BrightnessCurve | None:
    """How the noise follows the value, with gains in units of the sample's contrast."""
    is_white, cells = found.has("white"), found.sample.some_whole_cells
    if curve := physical_curve(*found.by_value(), proven=found.sample.kind is PlaneKind.MOSAIC):
        return physical_curve(*found.by_value(as_seen=True), proven=True) if is_white else curve
    is_testable = is_white and not is_clipped and len(cells) >= 16
    return curve_from_skew(cells, found.sample.contrast) if is_testable else None
