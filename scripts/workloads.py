"""The rows of timings.py: for each thing that users call, an input, the calls and a peer."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import astroscrappy
import bm3d
import bm4d
import cv2
import numpy as np
import spams
import tifffile
from common import COMMAND, ROOT, read
from defective import hot_sky
from PIL import Image
from skimage.restoration import estimate_sigma, inpaint_biharmonic
from sklearn.manifold import SpectralEmbedding

from denoise import (
    KSVD,
    denoise,
    denoise_file,
    denoise_files,
    estimate_noise,
    extract_patches,
    learn_dictionary,
)
from denoise.analysis import LPP, RSLPP_AGE, analyze
from denoise.execute.pool import worker_count
from denoise.noise.synthetic import add_noise
from denoise.report.analysis import write_analysis
from denoise.report.comparison import compare
from denoise.report.folder import write_comparison

sys.path.append(str(ROOT))
from tests.files.scans import save_dicom
from tests.negatives import filtered, save_dng

cv2.setNumThreads(worker_count(None))


class Peer(NamedTuple):
    name: str
    run: Callable[[], object]
    is_slow: bool = False  # Then it gets the small input only.


@dataclass(frozen=True)
class Work:
    title: str
    size: str
    library: Callable[[], object] | None
    command: list = field(default_factory=list)
    peer: Peer | None = None


@dataclass(frozen=True)
class Inputs:
    data: Path
    folder: Path
    scale: int

    def side(self, small: int) -> int:
        return 2 * round(small * self.scale**0.5 / 2)

    def photo(self, piece: int = 144) -> np.ndarray:
        """Pieces from ten places of a noisy camera JPEG, so that both sizes show the same things."""
        whole, side = read(self.data / "looks" / "SonyA7II_compu_Real.JPG"), self.side(piece)
        tops, lefts = (
            np.linspace(0, length, count + 2)[1:-1].astype(int) - side // 2
            for length, count in zip(whole.shape, (2, 5), strict=False)
        )
        return np.vstack([np.hstack([whole[y : y + side, x : x + side] for x in lefts]) for y in tops])

    def grey(self, piece: int = 144) -> np.ndarray:
        return self.photo(piece)[..., 1].astype(np.float32)

    def patches(self, small: int) -> np.ndarray:
        every = extract_patches(Inputs(self.data, self.folder, 1).grey())
        some = np.random.default_rng(0).choice(every, small * self.scale, replace=False)
        return some - some.mean(axis=1, keepdims=True)

    def saved(self, pixels: np.ndarray, name: str = "photo.jpg", **storage: str) -> Path:
        if name.endswith(".tif"):
            tifffile.imwrite(self.folder / name, pixels, **storage)
        else:
            Image.fromarray(pixels).save(self.folder / name, quality=98, subsampling=0)
        return self.folder / name


def _size(pixels: np.ndarray, kind: str = "colour") -> str:
    return f"{pixels.shape[1]}×{pixels.shape[0]} {kind}"


def preset(name: str, inputs: Inputs) -> Work:
    photo = inputs.photo()
    opencv = Peer("OpenCV", partial(cv2.fastNlMeansDenoisingColored, photo, h=5, hColor=5))
    peers = {"fast": opencv, "balanced": opencv}
    peers["best"] = Peer("bm3d", partial(bm3d.bm3d_rgb, photo / 255, 0.02), is_slow=True)
    library, command = partial(denoise, photo, preset=name), [inputs.saved(photo), "--preset", name]
    return Work(f"`{name}`", _size(photo), library, command, peers.get(name))


def batch(inputs: Inputs) -> Work:
    photo = Inputs(inputs.data, inputs.folder, 1).photo()
    files = [inputs.saved(photo, f"{number}.png") for number in range(2 * inputs.scale)]
    run = partial(subprocess.run, [*COMMAND, *files, "--workers", "1", "--quiet", "--overwrite"], check=True)
    return Work("A batch", f"2 PNGs of {_size(photo)}", None, files, Peer("With one worker", run))


def joint(inputs: Inputs) -> Work:
    scene = inputs.grey(48)
    frames = add_noise(np.stack([np.roll(scene, at, 1) for at in range(8)]), 15).astype(np.float32)
    library = partial(denoise, frames, channel_axis=None, frames="joint")
    command = [inputs.saved(frames, "stack.tif"), "--frames", "joint"]
    peer = Peer("bm4d", partial(bm4d.bm4d, np.moveaxis(frames, 0, -1), 15), is_slow=True)
    return Work("`--frames joint`", f"8 frames of {_size(scene, 'grey')}", library, command, peer)


def cube(inputs: Inputs) -> Work:
    """The photo's three colours stand for three materials, each with a smooth spectrum."""
    photo = inputs.photo(48)
    spectra = 1 + np.cos(np.outer([1, 2, 3], np.linspace(0, 3, 100)))
    bands = add_noise(photo @ spectra, 30).astype(np.float32)
    path = inputs.saved(bands, "cube.tif", photometric="minisblack", planarconfig="contig")
    return Work("A spectral cube", _size(photo, "in 100 bands"), partial(denoise, bands, axes="YXC"), [path])


def movie(inputs: Inputs) -> Work:
    """A still scene in which four places flicker, under photon noise."""
    scene, random = Inputs(inputs.data, inputs.folder, 1).grey(32)[:, :64], np.random.default_rng(0)
    flicker = random.uniform(0.5, 1, (500 * inputs.scale, 2, 2)).repeat(32, 1).repeat(32, 2)
    frames = random.poisson(5 + scene * flicker / 4).astype(np.uint16)
    library = partial(denoise, frames, axes="TYX", frames="joint")
    command = [inputs.saved(frames, "movie.tif"), "--frames", "joint"]
    return Work("A long movie, joint", f"500 frames of {_size(scene, 'grey')}", library, command)


def _slices(inputs: Inputs) -> np.ndarray:
    scene = 8 * Inputs(inputs.data, inputs.folder, 1).grey(64) + 500
    slices = np.stack([np.roll(scene, at, 1) for at in range(16 * inputs.scale)])
    return add_noise(slices, 80).astype(np.uint16)


def stack(inputs: Inputs) -> Work:
    frames = _slices(inputs)
    files = [inputs.saved(frame, f"{number}.tif") for number, frame in enumerate(frames)]
    library = partial(denoise_files, files, stack=True, overwrite=True)
    return Work("`--stack`", f"16 TIFFs of {_size(frames[0], 'grey')}", library, [*files, "--stack"])


def dicom(inputs: Inputs) -> Work:
    slices = _slices(inputs)
    files = [save_dicom(inputs.folder / f"{at}.dcm", pixels, at) for at, pixels in enumerate(slices)]
    library = partial(denoise_files, files, overwrite=True)
    return Work("A DICOM series", f"16 slices of {_size(slices[0], 'grey')}", library, files)


def repair(inputs: Inputs) -> Work:
    sky = hot_sky(seed=17, side=inputs.side(456))[0].astype(np.float32)
    library = partial(denoise, sky, repair=True, strength=0)
    command = [inputs.saved(sky, "sky.tif"), "--repair", "--strength", "0"]
    peer = Peer("astroscrappy", partial(astroscrappy.detect_cosmics, sky))
    return Work("`--repair` alone", _size(sky, "star field"), library, command, peer)


def fill(inputs: Inputs) -> Work:
    grey = inputs.grey()
    missing = np.random.default_rng(0).random(grey.shape) < 0.1
    holed = np.where(missing, np.nan, grey)
    library = partial(denoise, holed, fill=True, strength=0)
    command = [inputs.saved(holed, "holed.tif"), "--fill", "--strength", "0"]
    peer = Peer("scikit-image's biharmonic", partial(inpaint_biharmonic, grey, missing))
    return Work("`--fill` alone", _size(grey, "grey, a tenth missing"), library, command, peer)


def raw(inputs: Inputs) -> Work:
    light = filtered((inputs.photo() / 255) ** 2.2)
    counts = 256 + 8 * np.random.default_rng(0).poisson(400 * light + 2)
    path = save_dng(inputs.folder / "shot.dng", counts.astype(np.uint16), black=256)
    return Work(
        "Raw, DNG to DNG", _size(light, "mosaic"), partial(denoise_file, path, overwrite=True), [path]
    )


def measure(inputs: Inputs) -> Work:
    photo = inputs.photo()
    command = ["measure", inputs.saved(photo), "-o", inputs.folder / "noise.json"]
    peer = Peer("scikit-image's one σ", partial(estimate_sigma, photo, channel_axis=-1))
    return Work("`measure`", _size(photo), partial(estimate_noise, photo), command, peer)


def profile(inputs: Inputs) -> Work:
    noise = estimate_noise(photo := inputs.photo())
    noise.save(path := inputs.folder / "noise.json")
    command = [inputs.saved(photo), "--noise", path]
    return Work("`--noise`", _size(photo), partial(denoise, photo, noise=noise), command)


def report(inputs: Inputs) -> Work:
    path, page = inputs.saved(photo := inputs.photo()), inputs.folder / "page.html"
    library = partial(denoise_file, path, report=page, overwrite=True)
    return Work("`--report`", _size(photo), library, [path, "--report", page])


def comparison(inputs: Inputs) -> Work:
    path, folder = inputs.saved(photo := inputs.photo(), "photo.png"), inputs.folder / "out"

    def library() -> None:
        write_comparison(compare({"photo": photo}, methods=["fast", "wavelet"], levels=[25]), folder)

    command = ["compare", path, "-o", folder, "--methods", "fast,wavelet", "--levels", "25"]
    return Work("`compare`, two methods", _size(photo), library, command)


def analysis(inputs: Inputs) -> Work:
    path, folder = inputs.saved(photo := inputs.photo()), inputs.folder / "out"

    def library() -> None:
        write_analysis(analyze(photo), folder, name="photo")

    return Work("`analyze`", _size(photo), library, ["analyze", path, "-o", folder])


def learn(inputs: Inputs) -> Work:
    command = ["learn", inputs.saved(photo := inputs.photo()), "-o", inputs.folder / "atoms.npz"]
    return Work("`learn`", _size(photo), partial(learn_dictionary, [photo]), command)


def ksvd(inputs: Inputs) -> Work:
    """256 atoms, and four to a patch. The peer makes ten passes, and `KSVD` stops by itself."""
    patches = inputs.patches(5000)
    settings = {"K": 256, "mode": 3, "lambda1": 4, "batchsize": 500, "iter": 10 * len(patches) // 500}
    theirs = partial(spams.trainDL, patches.T, numThreads=worker_count(None), verbose=False, **settings)
    ours = partial(KSVD(256, n_nonzero=4).fit, patches)
    return Work("`KSVD`", f"{len(patches):,} patches", ours, peer=Peer("`spams.trainDL`", theirs))


def rslpp_age(name: str, inputs: Inputs) -> Work:
    patches = inputs.patches(2000)
    library = partial(RSLPP_AGE(preset=name).fit, patches)
    return Work(f"`RSLPP_AGE`, `{name}`", f"{len(patches):,} patches", library)


def lpp(inputs: Inputs) -> Work:
    patches = inputs.patches(2000)
    theirs = partial(SpectralEmbedding(20, n_neighbors=5, random_state=0).fit, patches)
    peer = Peer("scikit-learn's `SpectralEmbedding`", theirs, is_slow=True)
    return Work("`LPP`", f"{len(patches):,} patches", partial(LPP().fit, patches), peer=peer)


ROWS: dict[str, Callable[[Inputs], Work]] = {
    **{name: partial(preset, name) for name in ("paper", "fast", "balanced", "best")},
    **{row.__name__: row for row in (batch, joint, cube, movie, stack, dicom)},
    **{row.__name__: row for row in (repair, fill, raw, measure, profile, report)},
    **{"compare": comparison, "analyze": analysis, "learn": learn, "ksvd": ksvd},
    **{name: partial(rslpp_age, name) for name in ("dense", "general")},
    "lpp": lpp,
}
