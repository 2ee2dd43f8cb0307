"""How a file is to be read."""

from dataclasses import dataclass

from denoise.files.errors import UnsupportedError
from denoise.notices import Notice, Option

MAX_MEGAPIXELS = 250.0


@dataclass(frozen=True)
class ReadOptions:
    max_megapixels: float = MAX_MEGAPIXELS  # over all frames
    axes: str | None = None  # for TIFF files and arrays
    lazy: bool = False  # whether a large TIFF or a Zarr array may stay on disk, as a Dask array
    class_maps: bool = False  # whether a palette image that looks like one keeps its indexes
    sensor: bool = False  # whether a raw file gives its sensor's planes, and is not developed

    def check_size(self, pixels: float, remedy: str | Notice = "") -> None:
        """Refuse a header's claim before any memory is spent on it."""
        if pixels > self.max_megapixels * 1e6:
            raise self.too_large(f"{pixels / 1e6:,.6g} megapixels, ", remedy)

    def too_large(self, claim: str = "", remedy: str | Notice = "") -> UnsupportedError:
        other = ("; or, ", remedy) if remedy else ()
        return UnsupportedError(
            f"claims {claim}more than the limit of {self.max_megapixels:g} megapixels; "
            "if that is right and memory allows, raise the limit with ",
            Option("max_megapixels"),
            *other,
        )
