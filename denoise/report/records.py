"""What a comparison returns: plain records, and their means over the images."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from denoise.notices import Notice

REAL = "real"  # the kind of noise that came with the image


@dataclass(frozen=True)
class Record:
    """One method's scores on one image at one noise level."""

    image: str
    method: str
    sigma: float  # RMS on a 0..255 scale; for real noise, measured against the reference
    psnr: float
    ssim: float
    seconds: float | None  # None for another program's finished output
    noisy_psnr: float
    noisy_ssim: float
    noise: str = "gaussian"
    aid: str = ""  # what a peer was given on photon or real noise

    @property
    def gain(self) -> float:
        """Decibels gained over the noisy image; zero where both are perfect."""
        return 0.0 if self.psnr == self.noisy_psnr else self.psnr - self.noisy_psnr

    @property
    def level(self) -> float | None:
        """The noise level that was asked for. Real shots have none, and so are averaged together."""
        return None if self.noise == REAL else self.sigma


@dataclass(frozen=True)
class Failure:
    """An image that could not be used, or a method that failed on one."""

    image: str
    reason: str
    method: str | None = None
    sigma: float | None = None

    @property
    def notice(self) -> Notice:
        where = "" if self.method is None else f"{self.method} failed at σ = {self.sigma:.3g}: "
        return Notice(self.image, ": ", where, self.reason)

    def __str__(self) -> str:
        return str(self.notice)


@dataclass(frozen=True)
class Excerpt:
    """The same region of an image before and after each method, as floats on a 0..255 scale."""

    image: str
    sigma: float
    clean: np.ndarray
    noisy: np.ndarray
    results: dict[str, np.ndarray] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    profile: bytes | None = None  # the ICC profile of the values, unless they are sRGB


@dataclass(frozen=True)
class Comparison:
    """Scores, failures, regions to look at, and the settings and versions that produced them."""

    records: list[Record]
    failures: list[Failure]
    samples: list[Excerpt]
    settings: dict[str, Any]
    sources: list[Path] = field(default_factory=list)  # who may not read these may not read the results


@dataclass(frozen=True)
class Mean:
    """One method's scores at one level, averaged over `images` of the `expected` images."""

    method: str
    level: float | None
    psnr: float
    ssim: float
    seconds: float | None
    images: int
    expected: int

    @property
    def complete(self) -> bool:
        """Whether it covers every image, and so can be set beside the other methods' means."""
        return self.images == self.expected


def summarize(records: Iterable[Record]) -> list[Mean]:
    """Average over the images, for each method and level."""
    groups: dict[tuple[str, float | None], list[Record]] = defaultdict(list)
    images: dict[float | None, set[str]] = defaultdict(set)
    for record in records:
        groups[record.method, record.level].append(record)
        images[record.level].add(record.image)
    return [
        Mean(
            method,
            level,
            psnr=fmean(record.psnr for record in group),
            ssim=fmean(record.ssim for record in group),
            seconds=mean_seconds(group),
            images=len({record.image for record in group}),
            expected=len(images[level]),
        )
        for (method, level), group in groups.items()
    ]


def mean_seconds(records: Iterable[Record]) -> float | None:
    """The mean time per image, or None if none was measured."""
    times = [record.seconds for record in records if record.seconds is not None]
    return fmean(times) if times else None
