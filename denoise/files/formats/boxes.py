"""The container of AVIF and HEIC files, for all that the decoders do not report."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from denoise.files import accounting
from denoise.files.options import ReadOptions
from denoise.files.profiles import HDR_CURVES, unless_srgb

XMP = b"application/rdf+xml"
_IMAGES = {b"av01", b"hvc1", b"avc1", b"jpeg", b"grid", b"iden", b"iovl"}
_STRUCTURE = {b"ftyp", b"meta", b"mdat", b"moov", b"hdlr", b"dinf", b"pitm", b"iloc", b"iinf", b"iref"}
_STRUCTURE |= {b"iprp", b"idat"}
_CODING = {b"ispe", b"pixi", b"av1C", b"hvcC", b"a1op", b"a1lx", b"lsel", b"auxC", b"nclx", b"prof", b"rICC"}
_CODING |= {b"irot", b"imir", b"clap"}
_EXTRAS = {b"pasp": "pixel aspect ratio"} | dict.fromkeys(
    (b"clli", b"mdcv", b"amve", b"ndwt"), "HDR light levels"
)


@dataclass(frozen=True)
class Container:
    data: bytes  # the file without any trailer, which decoders take for a damaged box
    movie: bytes  # the content of its `moov` box
    items: dict[int, bytes]  # the type of each, or its MIME type
    images: list[int]  # the items that are pictures in their own right
    primary: int
    properties: dict[int, dict[bytes, bytes]]  # of each item; a `colr` box goes by its kind
    extras: list[str]  # the names of what only the HEIC writer can keep
    lost: list[str]

    def cicp(self, item: int) -> tuple[int, int] | None:
        """A profile overrules the tags, unless they are HDR's."""
        own = self.properties[item]
        cicp = unless_srgb(*struct.unpack_from(">HH", own[b"nclx"], 4)) if b"nclx" in own else None
        return None if cicp and own.keys() & {b"prof", b"rICC"} and cicp[1] not in HDR_CURVES else cicp


def split(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each box's type and content."""
    return ((kind, data[start:stop]) for kind, start, stop in _extents(data))


def read_container(data: bytes, options: ReadOptions) -> Container:
    extents = list(_extents(data))
    end = extents[-1][2] if extents else 0
    if data[end + 4 : end + 8] in (
        b"meta",
        b"mdat",
        b"moov",
    ):  # libheif would drop metadata at its end unsaid
        raise ValueError("it ends in the middle of its data")
    top = [(kind, b"" if kind == b"mdat" else data[start:stop]) for kind, start, stop in extents]
    inner = list(split(dict(top).get(b"meta", b"")[4:]))
    meta = dict(inner)
    items = dict(_items(meta.get(b"iinf", bytes(6))))
    properties: dict[int, dict[bytes, bytes]] = {item: {} for item in (0, *items)}
    for item, kind, content in _properties(meta.get(b"iprp", b"")):
        properties.setdefault(item, {})[content[:4] if kind == b"colr" else kind] = content
        if kind == b"ispe":  # the decoders have limits of their own, and call a file beyond them invalid
            width, height = struct.unpack_from(">4xII", content)
            options.check_size(width * height)
    links = list(_links(meta.get(b"iref", bytes(4))))
    parts = {target for kind, source, target in links if kind == b"dimg" and items.get(source) != b"tmap"}
    companions = {source: kind for kind, source, _ in links if kind in (b"auxl", b"thmb")}
    images = [
        item for item, kind in items.items() if kind in _IMAGES and item not in parts | companions.keys()
    ]
    primary = int.from_bytes(meta.get(b"pitm", b"")[4:])

    lost = []
    met = [
        kind
        for kind, content in top + inner
        if kind not in (b"free", b"skip") or not accounting.is_padding(content)
    ]
    if b"tmap" in items.values():  # an alternative to the primary image, made of that and the map
        lost.append("HDR gain map")
        maps = {target for kind, source, target in links if items.get(source) == b"tmap"} - {primary}
        images, met = [item for item in images if item not in maps], [kind for kind in met if kind != b"grpl"]
    lost += filter(
        None, (_auxiliary(properties.get(item, {})) for item, kind in companions.items() if kind == b"auxl")
    )
    lost += accounting.unknown("box", met, _STRUCTURE)
    lost += accounting.unknown("item", items.values(), {*_IMAGES, b"Exif", XMP, b"tmap"})
    shown = {kind: content for item in images for kind, content in properties[item].items()}
    lost += accounting.unknown("property", shown, _CODING | _EXTRAS.keys())
    lost += accounting.trailer(io.BytesIO(data), end)
    if (aspect := shown.get(b"pasp")) and aspect[:4] == aspect[4:]:
        del shown[b"pasp"]
    extras = [_EXTRAS[kind] for kind in shown if kind in _EXTRAS]
    extras += ["thumbnail"] if b"thmb" in companions.values() else []
    return Container(
        data[:end], dict(top).get(b"moov", b""), items, images, primary, properties, extras, lost
    )


def with_cicp(data: bytes, cicp: tuple[int, int]) -> bytes:
    """Set the primaries and transfer curve of a file that has one picture or animation."""
    header = next(start for kind, start, _ in _extents(data) if kind == b"mdat")
    tags = struct.pack(">HH", *cicp)
    return re.sub(rb"(?s)(\0\0\0\x13colrnclx)....", lambda box: box[1] + tags, data[:header]) + data[header:]


def _extents(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Yield each box's type and where its content starts and stops, for as long as they are whole."""
    position = 0
    while position + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        start = position + (16 if size == 1 else 8)
        position += int.from_bytes(data[start - 8 : start]) if size == 1 else size or len(data) - position
        if not (start <= position <= len(data) and kind.decode("latin-1").isprintable()):
            return
        yield kind, start, position


def _items(box: bytes) -> Iterator[tuple[int, bytes]]:
    for _, entry in split(box[8 if box[0] else 6 :]):
        end = 8 if entry[0] > 2 else 6  # of its number
        kind, texts = entry[end + 2 : end + 6], entry[end + 6 :].split(b"\0")
        yield int.from_bytes(entry[4:end]), texts[1] if kind == b"mime" and texts[1:] else kind


def _properties(box: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield an item's number with the type and content of each of its properties."""
    listed = list(split(dict(split(box)).get(b"ipco", b"")))
    for table in (content for kind, content in split(box) if kind == b"ipma"):
        file, width = io.BytesIO(table[8:]), 2 if table[3] & 1 else 1
        while number := file.read(4 if table[0] else 2):
            for _ in range(int.from_bytes(file.read(1))):
                # The top bit marks a property as essential, and they count from 1.
                if index := int.from_bytes(file.read(width)) % 2 ** (8 * width - 1):
                    kind, content = listed[index - 1]
                    yield int.from_bytes(number), kind, content


def _links(box: bytes) -> Iterator[tuple[bytes, int, int]]:
    width = 4 if box[0] else 2
    for kind, content in split(box[4:]):
        for start in range(width + 2, len(content), width):
            yield kind, int.from_bytes(content[:width]), int.from_bytes(content[start : start + width])


def _auxiliary(properties: dict[bytes, bytes]) -> str | None:
    """The name of an auxiliary image, unless it is alpha."""
    kind = properties.get(b"auxC", b"")[4:].split(b"\0")[0]
    if kind.endswith((b":alpha", b":auxid:1")):
        return None
    if kind.endswith((b":depth", b":auxid:2")):
        return "depth map"
    return "HDR gain map" if b"gainmap" in kind else "auxiliary image"
