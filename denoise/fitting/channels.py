"""The fit for channels that are denoised together: a sample, its noise, and a K-SVD dictionary."""

from collections.abc import Callable

from denoise.denoiser import Denoiser
from denoise.execute.pool import Pool
from denoise.image.image import Image
from denoise.learning.from_sample import learn_from_sample
from denoise.mending.mender import Mender, PhotositeMender, without_stripes_and_defects
from denoise.mending.photosites import Sites, without_hot_photosites
from denoise.noise.declared import find_noise
from denoise.noise.fit import NoiseFit
from denoise.noise.map import NoiseMap
from denoise.noise.model import Noise, NoiseModel
from denoise.noise.sample import Sample
from denoise.noise.sampling import take_sample
from denoise.options import Options
from denoise.pipeline import Pipeline
from denoise.presets import as_preset
from denoise.sparse.dictionary import Dictionary
from denoise.steps.bias import Biases
from denoise.steps.finishing import Finishing, needs_dither
from denoise.steps.rician import complex_sigma
from denoise.steps.tuning import Tuning, strengths_of


def fit_channels(
    image: Image, channels: slice, declared: Noise | float | None, sites: Sites,
    options: Options, pool: Pool, progress: Callable[[float], None], given: Sample | None = None,
) -> Denoiser:  # fmt: skip
    """`given` is the channels' sample, if that has been taken already."""
    given = given or take_sample(image, channels, options.seed)
    sensor = declared if isinstance(declared, Noise) and declared.is_sensor else None
    sample = without_stripes_and_defects(given, sensor, options, pool)
    sample = without_hot_photosites(sample, sites[channels]) if sites else sample

    found, notices = find_noise(sample, declared, pool)
    noise = NoiseModel((found.noise,), image.white_level)
    menders = tuple(filter(None, [Mender.fit(image, channels, given, sample, found, options, pool)]))
    if not found.noise.sigma:
        # The notice that such an image is left unchanged would not be true of one that is mended.
        return Denoiser(noise, menders=menders, notices=() if options.mends else tuple(notices))
    menders += (PhotositeMender.of(channels, given, found, sites[channels]),) if sites else ()

    is_gaussian = not found.estimator and (sensor is not None or not isinstance(declared, Noise))
    noise_map = NoiseMap.of(channels, found, is_gaussian)
    if not strengths_of(options, len(sample.planes)).any():
        return Denoiser(noise, (noise_map,), (), menders, tuple(notices))
    pipeline = _fit_pipeline(noise_map, sample, found, options, pool, progress)
    return Denoiser(noise, (noise_map,), (pipeline,), menders, tuple(notices), needs_dither(given))


def _fit_pipeline(
    noise_map: NoiseMap, sample: Sample, found: NoiseFit,
    options: Options, pool: Pool, progress: Callable[[float], None],
) -> Pipeline:  # fmt: skip
    strengths, variance_scale = (
        strengths_of(options, len(sample.planes)),
        noise_map.of_sample(sample, found.variances),
    )
    seen, units = found.units.as_seen_by_steps(sample)
    tuning = Tuning.choose(noise_map.noise, seen, strengths, as_preset(options.preset))
    tuning = tuning.for_coarse_noise(found.units.coarse_gain)
    rician = complex_sigma(sample, found.noise, variance_scale, options.sigma) if options.rician else None
    dictionary, history = (
        (options.dictionary, ())
        if isinstance(options.dictionary, Dictionary)
        else learn_from_sample(seen, units, variance_scale, tuning, options.seed, pool, progress)
    )
    biases = Biases.of(noise_map, sample, tuning, options.rician)
    finishing = Finishing(
        noise_map.channels, found.units, sample.saturation_levels, sample.blanks, strengths, rician
    )
    return Pipeline(noise_map, tuning, dictionary, history, biases, finishing)
