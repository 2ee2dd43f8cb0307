"""What goes wrong with files."""

from os import PathLike

from denoise.notices import InputError


class FileError(InputError):
    """A file cannot be used. The message is one line: the file, the cause and the remedy."""

    def __init__(self, path: str | PathLike[str], *problem: object) -> None:
        super().__init__(path, *problem)

    @property
    def parts(self) -> tuple[object, ...]:
        return self.args[0], ": ", *self.args[1:]


class UnsupportedError(InputError):
    """A sound file asks for something that cannot be done. The caller adds the file's name."""


def reason(error: BaseException) -> str:
    """Put a library's or the system's complaint on one short line."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return " ".join(text.split())[:160].rstrip(".")
