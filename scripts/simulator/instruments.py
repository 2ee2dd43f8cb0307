"""Everything but cameras that records a scene. `chance` builds an instrument, and `grain` draws its noise."""

import cv2
import numpy as np

from simulator.tools import (
    SIDE,
    Chance,
    Grain,
    Shot,
    as_bytes,
    blur,
    convolved,
    like,
    region,
    resize,
    smooth_field,
    standardised,
    streak,
    through_jpeg,
)

_WHITE = frozenset({"white"})


def flawless(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    return _stored(scene, chance, grain, frozenset(), jpeg=0.35)


def white_noise(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    sigma = (
        chance.pick({chance.scale(3.5, 70): 8, chance.scale(0.5, 4): 2, chance.scale(0.003, 0.5): 1}) / 255
    )
    noise = grain.gaussian(scene.shape)
    if chance.happens(0.12):  # Heavy tails, or none.
        noise = standardised(np.sign(noise) * np.abs(noise) ** chance.uniform(0.6, 1.5))
    traits = _WHITE
    if scene.shape[2] == 3 and chance.happens(0.12):  # The same in all channels, or of unlike strengths.
        noise, traits = (
            noise[..., :1] if chance.happens(0.4) else noise * chance.uniform(0.4, 1.5, 3),
            frozenset(),
        )
    return _stored(scene + sigma * _unevenness(scene, chance) * noise, chance, grain, traits, jpeg=0.12)


def textbook_noise(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """Even, white and Gaussian, with no rounding, clipping or compression."""
    return Shot(scene + chance.scale(8, 60) / 255 * grain.gaussian(scene.shape), None, _WHITE)


def grainy(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """Film, scanners that smear along a row, and tomography."""
    shared = chance.pick({0: 2, chance.random(): 2, 1: 1})
    noise = shared * grain.gaussian((SIDE, SIDE, 1)) + (1 - shared) * grain.gaussian(scene.shape)
    noise = _correlated(noise, chance) + chance.pick({0: 2, chance.scale(0.05, 0.6): 1}) * noise
    return _stored(
        scene + chance.scale(1.5, 35) / 255 * _unevenness(scene, chance) * noise,
        chance,
        grain,
        frozenset(),
        jpeg=0.25,
    )


def compressed_grain(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """Film or video on the web. Compression has turned its grain into blocks and ripples."""
    noise = grain.gaussian((SIDE, SIDE, 1)) + chance.uniform(0, 0.7) * grain.gaussian(scene.shape)
    noise = _with_strength(blur(noise, chance.scale(0.3, 1.1)), chance.scale(1.5, 12) / 255)
    uncompressed = pixels = as_bytes(scene + noise * _unevenness(scene, chance))
    if not grain.is_real:
        return Shot(255 * scene, 255)
    for _ in range(chance.pick({1: 3, 2: 1})):
        pixels = through_jpeg(chance, pixels, int(chance.integers(55, 92)))
    return Shot(pixels, 255, uncompressed=uncompressed, unknown=frozenset({"developed"}))


def scanned_print(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """Grain that is strongest in the middle tones and takes on their colour, then a scanner's contrast."""
    noise = grain.gaussian((SIDE, SIDE, 1)) + chance.scale(0.1, 0.8) * grain.gaussian(scene.shape)
    noise = _with_strength(blur(noise, chance.scale(0.25, 1)), chance.scale(3, 25) / 255)
    tones = (2 * scene + 0.05) ** chance.uniform(0, 1.3) * (2.05 - 2 * scene) ** chance.uniform(0, 0.6)
    image = scene + noise * tones * np.exp(chance.uniform(0, 0.2) * smooth_field(chance, SIDE, 40))
    image += chance.pick({0: 1, chance.scale(0.3, 1.5): 1}) * (image - blur(image, chance.scale(0.6, 2)))
    image = 0.5 + chance.uniform(-0.1, 0.2) + chance.uniform(1, 1.7) * (image - 0.5)
    shot = _stored(image.clip(0, 1), chance, grain, frozenset(), jpeg=0.25)
    return shot._replace(unknown=frozenset({"white", "clipped", "developed"}))


def smeared(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """Noise that a slow amplifier drags along the rows, or that drift drags through a stack of exposures."""
    steps = np.arange(int(length := chance.scale(3, 30)))
    weights = np.exp(-4 * steps / length) if chance.happens(0.65) else np.ones(len(steps))
    angle = chance.pick({0: 3, np.pi / 2: 1, np.pi / 4: 0.5, -np.pi / 4: 0.5, chance.uniform(0, np.pi): 3})
    noise = convolved(grain.gaussian(scene.shape), streak(angle, weights))
    noise = _with_strength(blur(noise, chance.pick({0.1: 3, chance.scale(0.4, 0.9): 1})), 1)
    noise += chance.pick({0: 1, chance.scale(0.1, 1.3): 1}) * grain.gaussian(scene.shape)
    noise *= chance.scale(2.5, 40) / 255 * _unevenness(scene, chance)
    return _stored(scene + noise, chance, grain, frozenset(), jpeg=0.05)


def tomogram(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """Filtered back-projection. Rays along a body's long axis are the noisiest, and leave streaks."""
    down, across = np.fft.fftfreq(SIDE)[:, None, None], np.fft.rfftfreq(SIDE)[:, None]
    radii, angles = np.hypot(down, across), np.arctan2(down, across)
    ramp = np.sqrt(radii) * np.exp(-((radii / chance.scale(0.25, 1)) ** 2))
    axis, contrast = chance.pick({np.pi / 2: 2, chance.uniform(0, np.pi): 1}), chance.uniform(0, 2.3)
    noise = np.zeros(scene.shape, np.float32)
    for turn in chance.normal(0, 0.25, 2):  # The streaks' direction changes from place to place.
        gains = ramp * np.exp(contrast * np.cos(angles - axis - turn) ** 4)
        waves = np.fft.rfft2(grain.gaussian(scene.shape), axes=(0, 1)) * gains
        noise += np.fft.irfft2(waves, axes=(0, 1)) * np.exp(0.4 * smooth_field(chance, SIDE, 35))
    body = blur(np.float32(smooth_field(chance, SIDE, 45) > chance.uniform(-2, 0.3)), 0.7)
    image = (blur(scene, 0.7) + chance.uniform(0, 1.5)) * body
    return Shot(image + _with_strength(noise, chance.scale(0.01, 0.12)))


def resampled(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """White noise that was enlarged, or turned and shifted as by registration."""
    methods = {cv2.INTER_NEAREST_EXACT: 2, cv2.INTER_LINEAR: 1.5, cv2.INTER_CUBIC: 1, cv2.INTER_LANCZOS4: 1}
    method, zoom = chance.pick(methods), chance.pick({1: 2, 2: 3, 3: 1, chance.uniform(1.2, 3): 2})
    side = round(SIDE / zoom) + 2
    small = resize(scene, (side, side), cv2.INTER_AREA)
    small = small + chance.scale(2, 40) / 255 * chance.happens(0.85) * grain.gaussian(small.shape)
    if zoom == 1:
        turn = cv2.getRotationMatrix2D(chance.uniform(0, side, 2), chance.normal(0, 10), 1)
        method = cv2.INTER_LINEAR if method == cv2.INTER_NEAREST_EXACT else method
        small = like(cv2.warpAffine(small, turn, (side, side), flags=method, borderMode=cv2.BORDER_REFLECT))
    top, left = chance.integers(0, 2, 2)
    large = resize(small, (round(side * zoom),) * 2, method)[top : top + SIDE, left : left + SIDE]
    return _stored(large, chance, grain, frozenset(), jpeg=0.1)


def photon_counter(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """Microscopes and telescopes, from a fraction of a photon a pixel, some with electron multiplication."""
    peak = chance.pick({chance.scale(0.3, 10): 2, chance.scale(10, 300): 4, chance.scale(300, 30_000): 1})
    light = peak * scene ** chance.pick({1: 2, 2.2: 1})
    signal, gain = grain.poisson(light).astype(np.float32), 1.0
    if chance.happens(0.35):
        shape = chance.pick({1: 2, chance.scale(1, 8): 1})
        signal, gain = grain.gamma(signal * shape, 1 / shape).astype(np.float32), 1 + 1 / shape
    traits, read = _WHITE, chance.pick({0: 1, chance.scale(0.05, 0.5): 1, chance.scale(0.5, 5): 2})
    if chance.happens(0.3):  # A slow amplifier, or a scintillator.
        noise = (signal - light).astype(np.float32)
        signal, traits = light + _correlated(noise, chance, widest=0.9) * 0.8, frozenset()
    signal = signal + read * grain.gaussian(scene.shape)
    if chance.happens(0.15):
        signal = signal + max(read, 0.3) * chance.scale(0.05, 0.3) * grain.gaussian((SIDE, 1, 1))
    per_photon, white = chance.pick({1: 1, chance.scale(1, 60): 2}), None
    if chance.happens(0.3):
        per_photon, white = 255 / (peak + 3 * np.sqrt(gain * peak + read**2)) * chance.uniform(0.4, 1.2), 255
        signal = (signal + chance.uniform(0, 8) / per_photon * chance.happens(0.5)).clip(0, 255 / per_photon)
    if chance.happens(0.8) and grain.is_real:
        signal = np.rint(signal * per_photon) / per_photon
    if chance.happens(0.5):
        return Shot(signal * per_photon, white, traits)
    # As the estimator sees it after the brightness curve was fitted and evened out.
    variance = gain * signal + (read**2 + 3 / 8 * gain**2) * chance.scale(0.7, 1.4)
    floor = (read**2 + 3 / 8 * gain**2) / 4
    even = (
        np.where(variance > floor, 2 * np.sqrt(variance.clip(floor)), (variance + floor) / np.sqrt(floor))
        / gain
    )
    return Shot(even, None, traits)


def speckled(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """Radar, ultrasound and path-traced renders, whose noise is a share of the value."""
    light = scene ** chance.uniform(1, 3.5) + chance.scale(1e-4, 0.03)
    looks = chance.pick({chance.scale(1, 8): 1, chance.scale(8, 400): 1})
    factors, traits = grain.gamma(looks, 1 / looks, scene.shape).astype(np.float32), _WHITE
    if chance.happens(0.3):
        factors, traits = blur(factors, chance.scale(0.4, 1.2), chance.scale(0.4, 1.2)), frozenset()
    values = (light * factors) ** chance.pick({1: 3, 0.5: 1})
    if chance.happens(0.5):
        return Shot(values, None, traits)
    return Shot(np.log(values + np.quantile(light, 0.01) * chance.scale(0.02, 1)), None, traits)


def magnitudes(scene: np.ndarray, chance: Chance, grain: Grain) -> Shot:
    """Magnetic resonance, whose noise is Rician, around a body in empty space. K-space may be zero-filled."""
    if chance.happens(0.4):  # A few kinds of tissue.
        tissues = np.digitize(
            smooth_field(chance, SIDE, chance.scale(2.5, 10)), np.sort(chance.normal(0, 0.7, 2))
        )
        scene = blur(np.float32(chance.uniform(0.2, 0.8, 3)[tissues]), chance.scale(0.5, 1.3))
    body = blur(scene * (smooth_field(chance, SIDE, chance.scale(18, 40)) > chance.uniform(-1.5, 0.4)), 0.5)
    real, imaginary = grain.gaussian((2, *scene.shape))
    signal = body + chance.scale(0.005, 0.15) * _unevenness(scene, chance) * (real + 1j * imaginary)
    zoom = chance.pick({1: 2, 2: 2, chance.uniform(1.2, 2.5): 1})
    is_measured = np.abs(np.fft.fftfreq(SIDE)) <= 0.5 / zoom
    signal = np.fft.ifft2(np.fft.fft2(signal[..., 0]) * np.outer(is_measured, is_measured))[..., None]
    return Shot(np.rint(np.abs(signal) * chance.scale(200, 4000)), None, _WHITE if zoom == 1 else frozenset())


def _with_strength(noise: np.ndarray, sigma: float) -> np.ndarray:
    return noise * np.float32(sigma / max(noise.std(), 1e-12))


def _correlated(noise: np.ndarray, chance: Chance, widest: float = 2) -> np.ndarray:
    """Blur noise, in one direction or both, and keep its strength."""
    across = chance.scale(0.4, widest)
    down = chance.pick({across: 6, 0.1: 1, chance.scale(0.3, widest): 1})
    blurred = blur(noise.astype(np.float32), *chance.permutation([across, down]))
    if chance.happens(0.15):
        blurred -= chance.uniform(0.3, 0.8) * blur(blurred, 3)
    return _with_strength(blurred, noise.std())


def _unevenness(scene: np.ndarray, chance: Chance) -> np.ndarray | float:
    """A factor on the noise's deviation that varies with place or with brightness."""
    kind = chance.pick({"none": 13, "drift": 2.7, "vignetting": 2.8, "step": 0.8, "tone": 1.2})
    if kind == "drift":
        return np.exp(chance.uniform(0.15, 0.75) * (smooth_field(chance, SIDE, chance.scale(32, 80)) - 0.5))
    if kind == "vignetting":  # Making up for a lens's dark corners multiplies the noise there.
        rows, columns = np.indices((SIDE, SIDE))[..., None] / SIDE - chance.uniform(0.25, 0.75, (2, 1, 1, 1))
        gains = (1 + chance.scale(1.5, 12) * (rows**2 + columns**2)) ** chance.uniform(0.7, 1.6)
        return gains / gains.mean()
    if kind == "step":
        return np.where(region(chance, SIDE), chance.scale(0.05, 0.7), 1)
    if kind == "tone":
        tones = scene.mean(axis=2, keepdims=True) if chance.happens(0.5) else scene
        tones = (tones - tones.min()) / (np.ptp(tones) + 0.05)
        return np.interp(tones, np.linspace(0, 1, 4), chance.uniform(0.1, 1.2, 4) ** chance.uniform(0.5, 2))
    return 1.0


def _stored(image: np.ndarray, chance: Chance, grain: Grain, traits: frozenset[str], jpeg: float) -> Shot:
    """As a JPEG with the probability `jpeg`, or else as bytes or floats."""
    is_jpeg, kind = chance.happens(jpeg), chance.pick({"bytes": 4, "floats": 4, "clipped floats": 1})
    if not grain.is_real:
        return Shot(image * (255 if is_jpeg or kind == "bytes" else 1))
    if is_jpeg:
        return Shot(through_jpeg(chance, as_bytes(image), int(chance.integers(60, 100))), 255)
    if kind == "floats":
        return Shot(image, None, traits)
    traits |= {"clipped"} if traits else set()
    if kind == "bytes":
        return Shot(as_bytes(image), 255 if chance.happens(0.8) else None, traits, np.rint(255 * image))
    return Shot(image.clip(0, 1), None, traits, image)
