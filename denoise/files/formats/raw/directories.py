"""The tags of a raw file that is built like a TIFF, as most are, and which of them an output keeps."""

import io
from collections.abc import Iterator

from tifffile import TIFF

from denoise.files.errors import UnsupportedError
from denoise.files.exif import byte_order
from denoise.files.formats.raw import opcodes
from denoise.files.formats.raw.tags import BYTE, LONG, Tags, blob, codes, directory, whole
from denoise.files.formats.tiff import exif_directories, storage

MAKER_NOTES = "maker notes (with any lens corrections)"
_MOST_PAGES = 16
_LOSSY = 34892
_SIGNATURES = b"II*\0", b"MM\0*", b"IIRO", b"IIRS", b"MMOR", b"IIU\0"  # Olympus and Panasonic have their own
_EXTENTS = ("StripOffsets", "StripByteCounts"), ("TileOffsets", "TileByteCounts")
_PHOTO = storage.PHOTO | {storage.EXIF, storage.GPS, storage.XMP, storage.IPTC}
# TIFF/EP's tags for the shot, which EXIF has in a directory of its own, and then the DNG's.
_OF_A_DNG = {*_PHOTO, storage.ORIENTATION, *range(33421, 33438), *range(34850, 34860), 36867}
_OF_A_DNG |= {*range(37377, 37400), *range(41483, 41496), *range(50706, 52553)}
_REBUILT = storage.CODING | {254} | codes(
    "LinearizationTable RawImageDigest NewRawImageDigest RawDataUniqueID OriginalRawFileDigest CacheVersion "
    "PreviewApplicationName PreviewApplicationVersion PreviewSettingsName PreviewSettingsDigest CacheBlob "
    "PreviewColorSpace PreviewDateTime RawToPreviewGain SubTileBlockSize RowInterleaveFactor ImageStats "
    "ColumnInterleaveFactor"
)  # fmt: skip
_DROPPED = {50828: "embedded original file", 50933: "extra camera profiles"}
_OTHER_IMAGES = {4: "transparency mask", 8: "depth map", 16: "enhanced image", 0x10004: "semantic masks"}


def read_directories(content: bytes) -> tuple[list[Tags], bool]:
    """The first directory and all others that hold images, and whether some of the first's tags are damaged.

    A file of another build has none.
    """
    if not content.startswith(_SIGNATURES):
        return [], False
    order, pages = byte_order(content), list[exif_directories.Directory]()
    offset = int.from_bytes(content[4:8], "little" if order == "<" else "big")
    while offset and len(pages) < _MOST_PAGES:
        page, offset = exif_directories.read_page(io.BytesIO(content), offset, order, bigtiff=False)
        pages += [page] if page else []
    return [each for page in pages for each in _with_descendants(Tags(page["tags"]))], any(
        map(_lacks_tags, pages[:1])
    )


def is_cut(tags: Tags, size: int) -> bool:
    """Whether a directory's image reaches past the end of the file. Some of LibRaw's decoders do not mind."""
    extents = (zip(tags.integers(starts), tags.integers(sizes), strict=False) for starts, sizes in _EXTENTS)
    return any(start + length > size for each in extents for start, length in each)


def photo_tags(first: Tags) -> tuple[Tags, list[str]]:
    """What a maker's own format says of the shot, and the names of what it says besides."""
    return _without_maker_note(first.only(_PHOTO))[0], [MAKER_NOTES]


def raw_directory(directories: list[Tags]) -> Tags:
    for tags in directories:
        if (
            tags.integers("NewSubfileType", 0) == [0]
            and tags.integers("PhotometricInterpretation", 0)[0] > 2**15
        ):
            return tags
    raise ValueError("it has no raw data")


def dng_tags(directories: list[Tags]) -> tuple[Tags, list[str]]:
    """A DNG's own tags, as they apply to the values that LibRaw decodes, and the names of the rest."""
    first, raw = directories[0], raw_directory(directories)
    if max(*raw.integers("RowInterleaveFactor", 1), *raw.integers("ColumnInterleaveFactor", 1)) > 1:
        raise UnsupportedError("stores its rows or columns interleaved; save it as a DNG of version 1.4")
    if "LinearizationTable" in raw and opcodes.needs_stored_values(raw.content("OpcodeList1")):
        raise UnsupportedError(
            "has corrections that need its values as they are coded; develop it to a TIFF first"
        )
    given = (first | raw).without(_REBUILT)
    tags = given.only(_OF_A_DNG).without(_DROPPED)
    lost = [
        _DROPPED.get(code) or f"tag {TIFF.TAGS.get(code, str(code))}"
        for code in given.without(tags.fields).fields
    ]
    kinds = [each.integers("NewSubfileType", 0)[0] for each in directories if each is not raw]
    lost += [_OTHER_IMAGES.get(kind, "further images") for kind in kinds if not kind & 1]
    if tags.integers("MakerNoteSafety") != [1]:  # The note then has offsets that would be false.
        tags, had_note = _without_maker_note(tags)
        lost += [MAKER_NOTES] * had_note

    for name in "DNGVersion", "DNGBackwardVersion":  # Version 1.0 coded 16-bit lossless JPEG wrongly.
        if name in tags and tags.integers(name) < [1, 1]:
            tags = tags.setting(**{name: whole(BYTE, (1, 1, 0, 0))})
    samples = raw.integers("SamplesPerPixel", 1)[0]
    if raw.integers("Compression") == [_LOSSY]:  # LibRaw has applied the curves that expand its 8 bits.
        rest = [
            each for each in opcodes.split(raw.content("OpcodeList2")) if each.kind != opcodes.MAP_POLYNOMIAL
        ]
        tags = tags.setting(OpcodeList2=blob(opcodes.join(rest)) if rest else None)
        tags = tags.setting(
            BlackLevel=None, BlackLevelRepeatDim=None, WhiteLevel=whole(LONG, [65535] * samples)
        )
    elif "WhiteLevel" not in tags and not holds_floats(raw):
        tags = tags.setting(WhiteLevel=whole(LONG, [2 ** raw.integers("BitsPerSample")[0] - 1] * samples))
    return tags, lost


def holds_floats(raw: Tags) -> bool:
    return raw.integers("SampleFormat", 1)[0] == 3


def _lacks_tags(page: exif_directories.Directory) -> bool:
    linked = (chain[0] for tag in page["tags"].values() for chain in tag.get("ifds", ()) if chain)
    return len(page["tags"]) < page["tagcount"] or any(map(_lacks_tags, linked))


def _with_descendants(tags: Tags) -> Iterator[Tags]:
    yield tags
    for each in tags.linked("SubIFDs"):
        yield from _with_descendants(each)


def _without_maker_note(tags: Tags) -> tuple[Tags, bool]:
    for exif in tags.linked("ExifTag"):
        return tags.setting(ExifTag=directory(exif.setting(MakerNote=None))), "MakerNote" in exif
    return tags, False
