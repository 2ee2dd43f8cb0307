"""Which of a file's images are the measurement, and which describe its noise. Only conventions say so."""

import re

import numpy as np

from denoise.files.formats.fits.units import Unit

_SCIENCE = {"SCI", "SCIENCE", "IMAGE", "DATA", "FLUX", "PRIMARY", "COMPRESSED"}
# Raising a plane to this power gives the standard deviation. The long names are astropy's, and MSE is ESO's.
_POWERS = (
    dict.fromkeys(["VAR", "VARIANCE", "STAT", "MSE", "VARIANCEUNCERTAINTY"], 0.5)
    | dict.fromkeys(["ERR", "ERRS", "ERROR", "SIGMA", "RMS", "RMSE", "NOISE", "STDDEV"], 1)
    | dict.fromkeys(["UNC", "UNCERT", "UNCERTAINTY", "STDDEVUNCERTAINTY"], 1)
    | dict.fromkeys(["IVAR", "INVVAR", "INVMSE", "INVERSEVARIANCE"], -0.5)
    | {"INVRMSE": -1}
)
# Weights are often only relative, so they do not give the noise.
_QUALITY = {"DQ", "QUAL", "QUALITY", "MASK", "FLAG", "FLAGS", "BPM", "WHT", "WEIGHT", "CTX", "CON"}
_QUALITY |= {"WGT", "WT", "INVWHT", "MSK", "BAD", "BADPIX", "BPIX", "PIXELDQ", "GROUPDQ", "CONTEXT", "CRMASK"}
_QUALITY |= {"EXPMAP", "EXPTIME", "COV", "COVERAGE", "NPIX", "NCOMBINE", "HIT", "SEG", "SEGMENTATION"}
_ENDINGS = "", "S", "MAP", "MAPS", "IMG", "IMAGE", "PLANE", "CUBE"  # A role's word may end in any of these.
_ROLES = {word + ending: word for ending in _ENDINGS[::-1] for word in (*_POWERS, *_QUALITY)}
_DISTORTIONS = "WCSDVARR", "D2IMARR"
# Pipelines mark bad pixels with a vast variance, so a σ of this many times the median counts as unknown.
_MOST_DEVIATION = 1000


def name_of(unit: Unit) -> str:
    return str(unit.get("EXTNAME", "PRIMARY" if unit.is_primary else ""))


def is_image(unit: Unit) -> bool:
    return len(unit.shape) > 1 and 0 not in unit.shape and sum(side > 1 for side in unit.shape) > 1


def is_companion(unit: Unit) -> bool:
    """Whether it is a plane of variance or quality, or a table of distortions."""
    return is_distortion(unit) or any(word in _POWERS or word in _QUALITY for word in _labels(unit))


def is_distortion(unit: Unit) -> bool:
    """Whether it is a table of corrections to an image's coordinates."""
    return name_of(unit) in _DISTORTIONS


def science_images(units: list[Unit]) -> list[Unit]:
    """Choose the images to denoise. If some are marked as science, the rest may be models, and are left."""
    images = [unit for unit in units if is_image(unit) and not is_companion(unit)]
    return [unit for unit in images if unit.is_primary or _SCIENCE & {*_labels(unit)}] or images


def deviations_of(image: Unit, images: list[Unit], units: list[Unit]) -> np.ndarray | None:
    """Read the noise's σ from the plane that belongs to `image`, one of `images`. It is NaN where unknown."""
    planes = [unit for unit in units if unit.shape == image.shape and _power(unit)]
    own = [unit for unit in planes if _family(unit) == _family(image)]
    if len(images) == 1:
        own = own or [unit for unit in planes if not _family(unit)[0]]
    # Where names repeat, the second plane of a name goes with the second image.
    own = [unit for unit in own if name_of(unit) == name_of(own[0])]
    twins = [unit for unit in images if (unit.shape, _family(unit)) == (image.shape, _family(image))]
    if len(own) != len(twins):
        return None
    plane = own[twins.index(image)]
    values, gaps = plane.values(), plane.scaling.gaps
    known = (values > 0) & np.isfinite(values) & ~(gaps.find(values) if gaps else np.False_)
    if not known.any():
        return None
    deviations = np.where(known, values, np.nan).astype(np.result_type(values, np.float32), copy=False)
    deviations **= _power(plane)
    deviations[deviations > _MOST_DEVIATION * np.median(deviations[known])] = np.nan
    return deviations


def _words(text: object) -> list[str]:
    return [_ROLES.get(word, word) for word in re.findall(r"[A-Z]+|\d+", str(text).upper())]


def _labels(unit: Unit) -> list[str]:
    """Return the words that say what a unit holds, the most specific first."""
    keywords = "UTYPE", "HDUCLAS3", "EXTTYPE", "EXTNAME", "HDUCLAS2"
    return [word for keyword in keywords for word in _words(unit.get(keyword))]


def _power(unit: Unit) -> float:
    labels = _labels(unit)
    return 0 if _QUALITY & {*labels} else next((_POWERS[word] for word in labels if word in _POWERS), 0)


def _family(unit: Unit) -> tuple[list[str], object]:
    """Return what an image shares with its planes, such as the CCD2 of CCD2.SCI and CCD2.ERR."""
    words = [word for word in _words(name_of(unit)) if word not in {*_SCIENCE, *_POWERS, *_ENDINGS}]
    return words, unit.get("EXTVER", 1)
