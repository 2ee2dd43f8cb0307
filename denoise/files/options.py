"""How a file is to be read."""

from dataclasses import dataclass

from denoise.files.errors import UnsupportedError

MAX_MEGAPIXELS = 250.0


@dataclass(frozen=True)
class ReadOptions:
    max_megapixels: float = MAX_MEGAPIXELS  # over all frames
    axes: str | None = None  # for TIFF and NumPy files

    def check_size(self, pixels: float) -> None:
        """Refuse a header's claim before any memory is spent on it."""
        if pixels > self.max_megapixels * 1e6:
            raise self.too_large(f"{pixels / 1e6:,.6g} megapixels, ")

    def too_large(self, claim: str = "") -> UnsupportedError:
        return UnsupportedError(
            f"claims {claim}more than the limit of {self.max_megapixels:g} megapixels; "
            "if that is right and memory allows, raise the limit with --max-megapixels"
        )
