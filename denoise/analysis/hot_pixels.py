"""List the defects that the denoiser's detector has marked."""

import numpy as np

HOT_PIXEL = np.dtype([("x", np.int64), ("y", np.int64), ("channel", np.int64), ("excess", np.float64)])

_RING = np.argwhere(np.abs(np.mgrid[-2:3, -2:3]).max(axis=0) == 2) - 2


def list_hot_pixels(image: np.ndarray, defects: np.ndarray) -> np.ndarray:
    """A record for each defect of an (H, W, channels) image, under the channel where it stands out most."""
    rows, columns = np.nonzero(defects)
    around = (
        (places + offsets[:, None]).clip(0, side - 1)
        for places, offsets, side in zip((rows, columns), _RING.T, defects.shape, strict=True)
    )
    excess = image[rows, columns].astype(float) - np.median(image[*around], axis=0)
    found = np.zeros(len(rows), HOT_PIXEL)
    found["x"], found["y"], found["channel"] = columns, rows, np.abs(excess).argmax(axis=1)
    found["excess"] = excess[np.arange(len(rows)), found["channel"]]
    return found[np.argsort(-np.abs(found["excess"]), kind="stable")]
