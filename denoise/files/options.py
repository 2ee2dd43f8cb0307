"""How a file is to be read."""

from dataclasses import dataclass

from denoise.files.errors import UnsupportedError
from denoise.notices import Notice, Option

MAX_MEGAPIXELS = 250.0


@dataclass(frozen=True)
class ReadOptions:
    max_megapixels: float = MAX_MEGAPIXELS
    """The limit on the pixels of all frames together."""
    axes: str | None = None
    """A letter for each axis of a TIFF file or an array."""
    lazy: bool = False
    """Whether a large TIFF or Zarr array may stay on disk."""
    class_maps: bool = False
    """Whether a palette image that looks like a map of classes keeps its indexes."""
    sensor: bool = False
    """Whether a raw file gives its sensor's planes instead of a developed picture."""

    guesses_color: bool = True
    """Whether FITS images may be taken for colour or for a mosaic, by amateurs' conventions."""

    expects_frames: bool = False
    """Whether the user has said that there are frames, so that three unnamed planes are not colours."""

    def check_size(self, pixels: float, remedy: str | Notice = "") -> None:
        """Refuse a file whose header claims too many pixels, before any memory is spent on them."""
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
