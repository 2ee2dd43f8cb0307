"""What users are told, as data, so that each edge names an option as its users write it.

A message is a run of parts: text, `Option`s and other messages. `str` words it for the library, and
`for_command` for the command line.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """An option that a message names, perhaps with a value: `sigma=25`, or `--sigma 25`."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"

    @property
    def flag(self) -> str:
        flag = "-o" if self.name == "output" else "--" + self.name.replace("_", "-")
        values = self.value if isinstance(self.value, tuple) else [self.value]
        return flag if self.value is None or self.value is True else f"{flag} {','.join(map(str, values))}"


@dataclass(frozen=True, init=False)
class Notice:
    """Something that users should know about work that went on."""

    parts: tuple[object, ...]

    def __init__(self, *parts: object) -> None:
        object.__setattr__(self, "parts", parts)

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


class InputError(ValueError):
    """An input or an option cannot be used. The arguments are the parts of one line: cause and remedy."""

    @property
    def parts(self) -> tuple[object, ...]:
        return self.args

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


def for_command(message: object) -> str:
    if isinstance(message, Notice | InputError):
        return "".join(map(for_command, message.parts))
    return message.flag if isinstance(message, Option) else str(message)


def warn(notices: Iterable[Notice]) -> None:
    """Give notices to the caller of a public function, as warnings."""
    for notice in dict.fromkeys(notices):
        warnings.warn(str(notice), UserWarning, stacklevel=3)
