"""Learn a patch dictionary from noisy samples, in the space where their noise is white."""

from collections.abc import Callable, Iterator

import numpy as np

from denoise.execute.pool import Pool
from denoise.image.color import PlaneKind
from denoise.noise.cells import CELL
from denoise.noise.sample import Sample
from denoise.noise.units import NoiseUnits
from denoise.presets import Preset
from denoise.sparse.dictionary import COLOR_SPACES, Dictionary
from denoise.sparse.ksvd import Iteration, learn, overcomplete_dct, unit_rows
from denoise.sparse.omp import SIGNALS_PER_TASK, Stop
from denoise.steps.patches import valid_corners
from denoise.steps.tuning import Tuning
from denoise.steps.whitening import Whitener


def learn_from_sample(
    sample: Sample, units: NoiseUnits, variance_scale: np.ndarray, tuning: Tuning,
    seed: int, pool: Pool, progress: Callable[[float], None],
) -> tuple[Dictionary, tuple[Iteration, ...]]:  # fmt: skip
    """K-SVD on patches that are drawn anew for each iteration. Too few patches leave the DCT as it is.

    `variance_scale` are the noise map's for the sample's cells, as (2, windows, rows, columns).
    """
    preset, size, random = tuning.preset, tuning.recipe.patch, np.random.default_rng(seed)
    planes, corners = training_planes(sample, units, size)
    if len(corners) < preset.atoms:
        return cosine_dictionary(size, sample.kind, preset.atoms), ()
    whitener = Whitener(tuning.coding_sigmas(size, 0))

    def extract(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        window, row, column = np.unravel_index(some, sample.valid.shape)
        scales = variance_scale[:, window, (row + size // 2) // CELL, (column + size // 2) // CELL]
        # Patches far cleaner than most would use up all their atoms, and learn nothing about the noisy ones.
        return whitener.extract(planes, some, tuning.sigma_scale(scales.clip(0.25)))

    batches = (
        draw_signals(extract, corners, preset.training_patches, random, pool)
        for _ in range(preset.iterations)
    )
    stop = tuning.stop(size)
    if tuning.noise.is_white:
        stop = stop._replace(penalty=max(stop.penalty, preset.learning_penalty))
    return run_ksvd(batches, whitener, sample.kind, preset, stop, pool, progress)


def training_planes(sample: Sample, units: NoiseUnits, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The sample's windows in the steps' units, one above the other, and the corners of whole patches."""
    valid = units.stabiliser.resolves(sample.planes, sample.valid)
    planes = units.from_pixels(sample.planes, valid)
    return np.ascontiguousarray(planes.reshape(len(planes), -1, planes.shape[-1])), valid_corners(valid, size)


def cosine_dictionary(size: int, kind: PlaneKind, count: int) -> Dictionary:
    """The overcomplete DCT without its constant atom. Each colour difference gets an eighth of the atoms."""
    channels, each_chroma = kind.value, count // 8
    waves = overcomplete_dct((size, size), count - (channels - 1) * each_chroma + 1)[1:]
    atoms = np.zeros((count, size * size, channels))
    atoms[: len(waves), :, 0] = waves
    for channel in range(1, channels):
        start = len(waves) + (channel - 1) * each_chroma
        atoms[start : start + each_chroma, :, channel] = waves[:each_chroma]
    return Dictionary(atoms.reshape(count, -1), (size, size), COLOR_SPACES[kind])


def draw_signals(
    extract: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    corners: np.ndarray,
    count: int,
    random: np.random.Generator,
    pool: Pool,
) -> np.ndarray:
    """The whitened signals of `count` patches, one drawn from each of as many equal runs of `corners`."""
    if count < len(corners):
        edges = np.arange(count + 1) * len(corners) // count
        corners = corners[edges[:-1] + (random.random(count) * np.diff(edges)).astype(np.int64)]
    # Extracting is quicker than coding, and so takes longer runs to be worth a task.
    runs = np.split(corners, range(2 * SIGNALS_PER_TASK, len(corners), 2 * SIGNALS_PER_TASK))
    return np.concatenate([signals for signals, _ in pool.map(extract, runs)])


def run_ksvd(
    batches: Iterator[np.ndarray],
    whitener: Whitener,
    kind: PlaneKind,
    preset: Preset,
    stop: Stop,
    pool: Pool,
    progress: Callable[[float], None],
) -> tuple[Dictionary, tuple[Iteration, ...]]:
    start = cosine_dictionary(whitener.size, kind, preset.atoms)
    atoms, history = learn(
        batches,
        whitener.whiten(start),
        stop,
        update=preset.update,
        pool=pool,
        inertia=preset.inertia * whitener.freedom,
        on_iteration=lambda done: progress(done / preset.iterations),
    )
    # A signal's padding must not count towards the mean error.
    rescale = (atoms.shape[1] / whitener.freedom) ** 0.5
    patches = whitener.unwhiten(atoms).transpose(0, 2, 1).reshape(len(atoms), -1)
    return (
        Dictionary(unit_rows(patches), start.patch_shape, start.color_space),
        tuple(step._replace(error=step.error * rescale) for step in history),
    )
