"""What jobs do differently for a raw picture, whose pixels are a sensor's planes. Others pass through."""

from denoise.files.orientation import stored_region
from denoise.files.picture import Picture
from denoise.files.table import DNG
from denoise.image.region import Region


def as_developed(picture: Picture, *, blank: bool = False) -> Picture:
    """A `blank` one is black and costs nothing, which is enough to plan with."""
    return DNG.codec().developed(picture, blank=blank) if picture.is_raw else picture


def sites_of(picture: Picture) -> tuple[tuple[int, int], ...]:
    """The row and column of each plane's first photosite. Only a raw picture has any."""
    return tuple(site[:2] for site in picture.metadata.native.sites) if picture.is_raw else ()


def place_of(crop: tuple[int, int, int, int] | None, picture: Picture) -> Region:
    """Where a crop of the upright photograph lies in the stored, developed one. None is all of it."""
    shown = as_developed(picture, blank=True)
    if crop is None:
        return shown.bounds
    return stored_region(Region.from_crop(*crop), shown.size, shown.metadata.orientation)


def raw_part(picture: Picture, region: Region) -> tuple[Region, Picture]:
    """Where a `region` of the developed picture lies in a raw one's planes, and that part of it."""
    return DNG.codec().cropped(picture, region)
