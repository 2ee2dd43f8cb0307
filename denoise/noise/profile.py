"""The file that holds a `NoiseModel`: JSON, which people may edit."""

import json
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from denoise.image.color import OPPONENT_NAMES
from denoise.noise.cells import FREQUENCIES
from denoise.notices import InputError

VERSION = 2
"""Version 2 adds "spectrum_2d". A profile without one is written as version 1, which older releases read."""
_LARGEST_SPECTRUM = 128
_MOST_BYTES = 2**25
_REMEDY = "correct it, or make a profile with: denoise measure IMAGE... -o FILE.json"


def to_text(parts: list[dict[str, Any]], white: float | None) -> str:
    """Each part has the fields of a `Noise`, and its curve those of a `BrightnessCurve`."""
    keys = ["spectrum_2d" if "spectrum_2d" in part else "spectrum" for part in parts]
    entries = [
        {
            "scale": 1,
            key: dict(zip(_names(len(part[key])), part[key].tolist(), strict=True)),
            "curve": part["curve"] and {name: values.tolist() for name, values in part["curve"].items()},
            "clipped": [float(end) if math.isfinite(end) else None for end in part["clipped"]],
            "developed": bool(part["developed"]),
            "is_sensor": bool(part["is_sensor"]),
        }
        for part, key in zip(parts, keys, strict=True)
    ]
    version = 2 if "spectrum_2d" in keys else 1
    text = json.dumps({"version": version, "white": white, "parts": entries}, indent=2, allow_nan=False)
    return re.sub(r"\[\s+([^][{]*?)\s+]", lambda found: f"[{' '.join(found[1].split())}]", text) + "\n"


def read(path: Path) -> tuple[list[dict[str, Any]], float | None]:
    """What `to_text` was given. Any fault raises an `InputError` that says where it is."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise ValueError("it is far too large")
        document = json.loads(content, object_pairs_hook=_without_repeats)
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int | float) and version > VERSION:
            problem = f"is a noise profile of version {version:g}, and this release reads up to {VERSION}"
            raise InputError(path, f": {problem}; upgrade denoise")
        return _parse(document)
    except InputError:
        raise
    except OSError as error:
        raise InputError(path, f": cannot be read ({error.strerror}); {_REMEDY}") from error
    except (ValueError, RecursionError, OverflowError) as error:
        cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else str(error)
        if isinstance(error, json.JSONDecodeError):
            cause = f"line {error.lineno} is not plain JSON: {error.msg}"
        raise InputError(path, f": is not a usable noise profile ({cause}); {_REMEDY}") from error


def _names(channels: int) -> tuple[str, ...]:
    return OPPONENT_NAMES[:channels] if channels > 1 else ("grey",)


def _parse(document: Any) -> tuple[list[dict[str, Any]], float | None]:
    _check_keys(document, "the file", ("version", "white", "parts"))
    if _number(document["version"], '"version"') not in (1, 2):
        raise ValueError('"version" must be 1 or 2')
    white, parts = document["white"], document["parts"]
    if white is not None and not _number(white, '"white"', lowest=0):
        raise ValueError('"white" must be above 0, or null')
    if not (isinstance(parts, list) and parts):
        raise ValueError('"parts" must be a list of one part or more')
    parts = [_part(part, f" of part {number}") for number, part in enumerate(parts, 1)]
    if len(parts) > 1 and any(part["is_sensor"] for part in parts):
        raise ValueError('a part with "is_sensor" serves all channels, and must be the only one')
    return parts, white


def _part(entry: Any, place: str) -> dict[str, Any]:
    flags = "developed", "is_sensor"
    key = "spectrum_2d" if isinstance(entry, dict) and "spectrum_2d" in entry else "spectrum"
    _check_keys(entry, place.removeprefix(" of "), [key], ("scale", "curve", "clipped", *flags))
    scale = _number(entry.get("scale", 1), f'"scale"{place}', lowest=0)
    part: dict[str, Any] = {key: scale * _spectrum(entry[key], key, place), "curve": None}

    if (curve := entry.get("curve")) is not None:
        _check_keys(curve, f'"curve"{place}', ("levels", "gains"))
        levels = _numbers(curve["levels"], f'"levels"{place}')
        gains = _numbers(curve["gains"], f'"gains"{place}', 0, len(levels))
        if len(levels) < 2 or (np.diff(levels) <= 0).any():
            raise ValueError(f'"levels"{place} must be two or more rising numbers')
        if not (gains[1:] > 0).all():
            raise ValueError(f'"gains"{place} must be above 0, but for the first')
        part["curve"] = {"levels": levels, "gains": gains}

    ends = [None, None] if entry.get("clipped") is None else entry["clipped"]
    if not (isinstance(ends, list) and len(ends) == 2):
        raise ValueError(f'"clipped"{place} must be [low, high], each a number or null')
    low, high = (
        far if end is None else _number(end, f'"clipped"{place}')
        for end, far in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if low >= high:
        raise ValueError(f'"clipped"{place} must run from low to high')
    for flag in flags:
        if not isinstance(entry.get(flag, False), bool):
            raise ValueError(f'"{flag}"{place} must be true or false, not {_shown(entry[flag])}')
    return part | {"clipped": (low, high)} | {flag: entry.get(flag, False) for flag in flags}


def _spectrum(channels: Any, key: str, place: str) -> np.ndarray:
    colours = channels.keys() & OPPONENT_NAMES if isinstance(channels, dict) else set()
    names = _names(4 if OPPONENT_NAMES[3] in colours else 3 if colours else 1)
    _check_keys(channels, f'"{key}"{place}', names)
    if key == "spectrum":
        return np.array([_numbers(channels[name], f'"{name}"{place}', 0, len(FREQUENCIES)) for name in names])
    sides = {len(rows) if isinstance(rows, list) else 0 for rows in (channels[name] for name in names)}
    if len(sides) > 1 or not 1 <= (side := sides.pop()) <= _LARGEST_SPECTRUM:
        raise ValueError(f'"{key}"{place} needs as many rows for each channel, from 1 to {_LARGEST_SPECTRUM}')
    return np.array(
        [[_numbers(row, f'a row of "{name}"{place}', 0, side) for row in channels[name]] for name in names]
    )


def _check_keys(entry: Any, name: str, needed: Collection[str], optional: Collection[str] = ()) -> None:
    """A misspelt key would otherwise be an edit that silently does nothing."""
    if not isinstance(entry, dict):
        raise ValueError(f"{name} must be an object with the keys {', '.join(needed)}")
    if unknown := [key for key in entry if key not in {*needed, *optional, "comment"}]:
        known = ", ".join([*needed, *optional, "comment"])
        raise ValueError(f"{name} has the unknown key {_shown(unknown[0])}; its keys are {known}")
    if missing := [key for key in needed if key not in entry]:
        raise ValueError(f'{name} lacks "{missing[0]}"')


def _numbers(values: Any, name: str, lowest: float = -math.inf, count: int | None = None) -> np.ndarray:
    if not isinstance(values, list) or count not in (None, len(values)):
        raise ValueError(f"{name} must be a list of {f'{count} ' if count else ''}numbers")
    return np.array([_number(value, name, lowest) for value in values])


def _number(value: Any, name: str, lowest: float = -math.inf) -> float:
    if type(value) not in (int, float) or not (math.isfinite(value) and value >= lowest):
        limit = f" of {lowest} or more" if lowest > -math.inf else ""
        raise ValueError(f"{name} has {_shown(value)} where it needs a finite number{limit}, without quotes")
    return float(value)


def _shown(value: Any) -> str:
    return json.dumps(value)[:40]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entry = {}
    for key, value in pairs:
        if key in entry:
            raise ValueError(f"the key {_shown(key)} is given twice")
        entry[key] = value
    return entry
