"""Making a sidecar true of an output: without previews, and without the edits that no longer apply."""

import codecs
import re
from xml.parsers import expat

from denoise.files import xmp, xmp_edits
from denoise.files.errors import UnsupportedError
from denoise.files.previews import holds_picture
from denoise.files.sidecars import Sidecar, is_raw_name
from denoise.files.table import BY_SUFFIX, RAW_SUFFIXES, suffix_of

_MOST_BYTES = 2**25  # Long histories with masks reach a few megabytes.
_EDITS, _PLACED_EDITS = "a raw editor's settings", "a raw editor's crop and local edits"
# These sections of RawTherapee's and ART's files hold the rating, the metadata and the quarter turns.
_UNEDITED_SECTIONS = rb"\[(Version|General|Exif|IPTC|MetaData|Coarse Transformation)\]"


def adapted(sidecar: Sidecar, *, is_crop: bool) -> tuple[bytes, list[str]]:
    """Return the content for the output's sidecar, and the names of what was left out.

    Raises `UnsupportedError`, with the cause, if the sidecar cannot be carried at all.
    """
    if sidecar.path.stat().st_size > _MOST_BYTES:
        raise UnsupportedError(f"it is larger than {_MOST_BYTES >> 20} MiB")
    if sidecar.is_gradient_table:
        return sidecar.path.read_bytes(), []
    content = _as_utf8(sidecar.path.read_bytes())
    if not content:
        return b"", []
    is_developed = is_raw_name(sidecar.image) and not is_raw_name(sidecar.output)
    is_moved = is_crop or _may_be_turned(sidecar)
    if sidecar.path.suffix.lower() == ".xmp":
        return _adapted_xmp(content, sidecar, is_developed=is_developed, is_moved=is_moved)
    if not (is_developed or is_moved):
        return content, []
    sections = re.split(rb"(?<=[\r\n])(?=\[)", content)
    kept = b"".join(each for each in sections if re.match(_UNEDITED_SECTIONS, each))
    return kept, [_EDITS] * (kept != content)


def _as_utf8(content: bytes) -> bytes:
    """Text editors on Windows save UTF-16, or put a byte order mark first."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = re.sub(r"^<\?xml[^>]*>", "", content.decode("utf-16", "replace")).encode()
    return content.removeprefix(codecs.BOM_UTF8).lstrip().rstrip(b"\0")


def _may_be_turned(sidecar: Sidecar) -> bool:
    """A format without EXIF gets its pixels upright, and so perhaps in other places."""
    old, new = (BY_SUFFIX.get(suffix_of(each)) for each in (sidecar.image, sidecar.output))
    return new is not None and "exif" not in new.metadata and (old is None or "exif" in old.metadata)


def _adapted_xmp(
    packet: bytes, sidecar: Sidecar, *, is_developed: bool, is_moved: bool
) -> tuple[bytes, list[str]]:
    _check_xml(packet)
    packet, names = xmp.without_stale(xmp_edits.with_usual_prefixes(packet))
    steps = []
    if is_developed or _has_edits_of_a_raw_twin(packet, sidecar):
        steps.append((xmp_edits.without_edits, _EDITS))
    if is_moved:
        steps += [
            (xmp_edits.without_placed_edits, _PLACED_EDITS),
            (xmp.without_regions, "regions marked in XMP"),
        ]
    if is_raw_name(sidecar.output):
        steps.append((xmp_edits.without_sensor_levels, "darktable's raw black/white point"))
    for remove, name in steps:
        packet, before = remove(packet), packet
        names += [name] * (packet != before)
    if is_developed or is_moved:
        packet = xmp_edits.without_geometry(packet, is_turned=_may_be_turned(sidecar))
    if is_moved and holds_picture(packet):
        raise UnsupportedError("it holds a preview of the whole picture")
    packet = xmp_edits.renamed(
        packet, sidecar.output, is_converted=suffix_of(sidecar.image) != suffix_of(sidecar.output)
    )
    _check_xml(packet)
    return packet, names


def _has_edits_of_a_raw_twin(packet: bytes, sidecar: Sidecar) -> bool:
    """A RAW+JPEG pair shares one sidecar. Its rating is for both files, and its edits are for the raw one."""
    stated = xmp_edits.stated_suffix(packet)
    return not is_raw_name(sidecar.image) and (stated in RAW_SUFFIXES if stated else sidecar.has_raw_twin)


def _check_xml(packet: bytes) -> None:
    try:
        expat.ParserCreate().Parse(packet, True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # The last two are for unknown encodings.
        raise UnsupportedError(f"it is not valid XML: {error}; save it again from your editor") from error
