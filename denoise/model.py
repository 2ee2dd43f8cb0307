"""The public `Model`: a fitted denoiser that takes and gives arrays."""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from denoise.denoiser import Denoiser
from denoise.execute.blocks import Block, Work, as_dask_array
from denoise.execute.pool import worker_count
from denoise.fitting.groups import fit_image
from denoise.image.image import Image
from denoise.image.labelled import is_labelled, labelled_like, unlabelled
from denoise.image.layout import Layout, as_array
from denoise.image.lazy import LazyArray, is_lazy
from denoise.image.region import Region
from denoise.noise.model import NoiseModel
from denoise.notices import InputError, Option, Progress, no_progress, warn
from denoise.options import Options
from denoise.sparse.dictionary import Dictionary
from denoise.sparse.ksvd import Iteration
from denoise.steps.finishing import DITHER_NOTICE
from denoise.work import MapNoiseBlock, MarkDefectsBlock


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A noise model and a dictionary, ready for any image of the same kind. `fit` makes one.

    It is small, immutable and picklable.
    """

    _denoiser: Denoiser
    _layout: Layout
    _options: Options
    _value_range: tuple[float, float] | None
    _sigma_map: Any
    """The array that was given as `sigma`, if any. The model then serves only images of that shape."""

    @property
    def noise(self) -> NoiseModel:
        """The noise that was estimated or declared."""
        return self._denoiser.noise

    @property
    def dictionary(self) -> Dictionary | None:
        """The atoms, of the first denoised channel if they are independent. None if nothing is denoised."""
        return self._denoiser.dictionary

    @property
    def history(self) -> tuple[Iteration, ...]:
        """For each iteration of K-SVD, the `error` in units of σ and the `atoms_per_signal`."""
        return self._denoiser.history

    def __repr__(self) -> str:
        return f"<Model: {self.noise}; {self.dictionary}>"

    def apply(
        self,
        image: LazyArray | ArrayLike,
        *,
        sigma: float | ArrayLike | None = None,
        mask: ArrayLike | None = None,
        crop: tuple[int, int, int, int] | None = None,
        dtype: DTypeLike | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> LazyArray | np.ndarray:
        """Denoise an image whose channels are those of the fitted one. Its size and frames may differ.

        A DataArray is read by its names, so its dimensions may come in any order.

        Parameters
        ----------
        image, mask, workers, progress
            As for `denoise`. A Dask array gives a lazy one, whose tasks use `workers` threads, or 1.
        sigma : float or array, optional
            Remove white noise of this standard deviation in place of the model's own, with its dictionary.
        crop : (x, y, width, height), optional
            Return only this region, with the very pixels that a full run gives.
        dtype : dtype, optional
            The result's type, by default the image's. A float type keeps the units and does not round.
        """
        if sigma is not None:
            model = self._with_sigma(sigma, image, mask, workers)
            return model.apply(image, mask=mask, crop=crop, dtype=dtype, workers=workers, progress=progress)
        given = _Input.of(image, self._layout, mask, self._sigma_map, self._value_range)
        region = given.source.bounds if crop is None else _checked_crop(crop, given.source.bounds)
        dtype = given.array.dtype if dtype is None else np.dtype(dtype)
        if dtype != given.array.dtype and dtype.kind != "f":
            raise InputError(f"dtype must be a float type or the image's own, not {dtype}")
        warn([DITHER_NOTICE] if self._denoiser.needs_dither and dtype.kind != "f" else [])
        denoiser, same_axis = self._denoiser, partial(given.layout.frame_axis_like, self._layout)
        series_axis = denoiser.series_axis and same_axis(denoiser.series_axis)
        denoiser = replace(denoiser, joint_axis=same_axis(denoiser.joint_axis), series_axis=series_axis)
        given = given._replace(source=denoiser.joined(given.source))
        return given.run(
            denoiser.work(given.source, dtype, given.threads(workers)), region, progress or no_progress
        )

    def _with_sigma(self, sigma: Any, image: Any, mask: Any, workers: int | None) -> "Model":
        one_sigma, sigma_map = split_sigma(sigma)
        given = _Input.of(image, self._layout, mask, sigma_map, self._value_range)
        options = replace(self._options, sigma=one_sigma, noise=None, workers=workers)
        # The components of a spectrum change with the noise, so their atoms are learned again.
        options = options if self._denoiser.is_spectrum else replace(options, dictionary=self.dictionary)
        groups = given.layout.groups
        if len(self.noise.parts) > len(groups):  # The fit found that three channels are stains.
            groups = tuple(slice(index, index + 1) for index in range(len(self.noise.parts)))
        denoiser = fit_image(given.source, groups, options, no_progress)
        warn(denoiser.notices)
        return Model(denoiser, given.layout, options, self._value_range, sigma_map)

    def noise_map(
        self, image: LazyArray | ArrayLike, *, mask: ArrayLike | None = None, workers: int | None = None
    ) -> LazyArray | np.ndarray:
        """The noise's standard deviation at each pixel, in the image's shape and units. It is 0 for alpha."""
        given = _Input.of(image, self._layout, mask, self._sigma_map)
        dtype = np.result_type(given.array.dtype, np.float32)
        return given.run(MapNoiseBlock(self._denoiser.maps, dtype, given.threads(workers)))

    def defects(
        self, image: LazyArray | ArrayLike, *, mask: ArrayLike | None = None, workers: int | None = None
    ) -> LazyArray | np.ndarray:
        """True at the pixels that `repair` replaces, in the image's shape and in all of their channels."""
        menders = tuple(replace(each, fills=False) for each in self._denoiser.menders if each.defect_search)
        if not menders:
            raise InputError("this model looks for no defects; fit one with ", Option("repair", True))
        given = _Input.of(image, self._layout, mask)
        return given.run(MarkDefectsBlock(menders, given.threads(workers)), keep_attrs=False)

    def count_atoms(self, image: ArrayLike, corners: ArrayLike) -> np.ndarray:
        """How many atoms code the patches of a single frame whose top left (row, column) are `corners`.

        The noise is taken to be the same everywhere.
        """
        source, positions = _Input.of(image, self._layout).source, np.asarray(corners).reshape(-1, 2)
        if not self._denoiser.pipelines or not len(positions):
            return np.zeros(len(positions), np.int32)
        noise_map, coder = self._denoiser.pipelines[0].noise_map, self._denoiser.pipelines[0].coders[0]
        rows, columns = (
            np.add.outer(positions[:, axis], np.arange(coder.size)).clip(0, length - 1)
            for axis, length in enumerate(source.bounds.shape)
        )
        patches = np.asarray(source.values)[noise_map.channels, rows[:, :, None], columns[:, None, :]]
        stacked = patches.reshape(len(patches), -1, coder.size)
        valid = noise_map.units.stabiliser.resolves(stacked, np.isfinite(stacked).all(axis=0))
        planes, offsets = noise_map.units.from_pixels(stacked, valid), np.arange(len(rows), dtype=np.int32)
        return coder.encode(planes, offsets * coder.size**2, np.ones((len(rows), len(planes))))[0].counts


class _Input(NamedTuple):
    """An array as the user gave it, what its axes mean, and the same values as an `Image`."""

    array: Any
    layout: Layout
    source: Image

    @classmethod
    def of(
        cls, image: Any, fitted: Layout, mask: Any = None, sigma_map: Any = None,
        value_range: tuple[float, float] | None = None,
    ) -> "_Input":  # fmt: skip
        array = as_array(image)
        layout = fitted.suited_to(array)
        return cls(array, layout, layout.image(array, mask, sigma_map, value_range=value_range))

    def threads(self, workers: int | None) -> int:
        """Dask runs a task on each core already, so by default each of its tasks gets one thread."""
        return worker_count(1 if workers is None and is_lazy(self.source.values) else workers)

    def run(
        self,
        work: Work,
        region: Region | None = None,
        progress: Progress = no_progress,
        keep_attrs: bool = True,
    ) -> Any:
        """The result of `work` on a region, with the axes and the labels of the user's array."""
        array, layout, source = self
        region = source.bounds if region is None else region
        if is_lazy(source.values):
            values = layout.as_given(as_dask_array(work, source)[..., *region.slices], array.shape)
        else:
            planes, tally = Block((), region, source).run(work, partial(progress, "denoising"))
            warn(tally.notices)
            values = layout.as_given(planes, array.shape).astype(work.dtype, order="C", copy=False)
        crop = dict(zip(map(layout.letters_for(array.ndim).index, "YX"), region.slices, strict=True))
        return labelled_like(array, values, crop, keep_attrs)


def split_sigma(sigma: Any) -> tuple[Any, Any]:
    """One number for the whole image, or else a map with one for each pixel. The other is None."""
    if sigma is None or np.isscalar(sigma):
        return sigma, None
    values = unlabelled(sigma)
    values = values if is_lazy(values) else np.asarray(values)
    if values.dtype.kind not in "iuf" or (not is_lazy(values) and (values < 0).any()):
        raise InputError("an array as sigma must hold standard deviations, which are numbers of 0 or more")
    if values.ndim == 0:
        return float(values), None
    return None, sigma if is_labelled(sigma) else values


def _checked_crop(crop: tuple[int, int, int, int], bounds: Region) -> Region:
    region = Region.from_crop(*map(operator.index, crop))
    if min(region.shape) < 1 or region.clip(bounds) != region:
        raise InputError(
            f"crop {','.join(map(str, crop))} must be x, y, width, height "
            f"inside the {bounds.right}×{bounds.bottom} image"
        )
    return region
