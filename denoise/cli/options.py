"""Turns the fields of `Options` into a command's parameters."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from denoise.options import Options, PresetName

DENOISING, FILES, FEEDBACK = (
    Group("Denoising", sort_key=1),
    Group("Files", sort_key=2),
    Group("Feedback", sort_key=3),
)
_GROUPS = {group.name: group for group in (DENOISING, FILES, FEEDBACK)}
_TYPED_AS = {
    "preset": PresetName,
    "dictionary": Path | None,
    "noise": Path | None,
    "crop": str | None,
}  # where the library takes more
_KEYWORD = inspect.Parameter.KEYWORD_ONLY

Command = Callable[..., int]


def with_options(*names: str, **helps: str) -> Callable[[Command], Command]:
    """Put the named options, or all, in place of a command's parameter `options`. `helps` rewords some."""
    parameters = []
    for field in (field for field in fields(Options) if field.name in names or not names):
        shown = Parameter(
            group=_GROUPS[field.metadata["topic"]],
            help=helps.get(field.name, field.metadata["help"]),
            negative=f"--no-{field.name}" if field.type == bool | None else (),
        )
        hint = Annotated[_TYPED_AS.get(field.name, field.type), shown]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(field.name, _KEYWORD, default=field.default, annotation=hint))

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(*inputs: Any, **arguments: Any) -> int:
            given = {each.name: arguments.pop(each.name) for each in parameters if each.name in arguments}
            if given.get("crop") is not None:  # what is not a number stays text, for `Options` to refuse
                words = given["crop"].split(",")
                given["crop"] = tuple(int(word) if word.strip().isdecimal() else word for word in words)
            return command(*inputs, options=Options(**given), **arguments)

        own = inspect.signature(command).parameters.values()
        merged = [new for each in own for new in (parameters if each.name == "options" else [each])]
        vars(run)["__signature__"] = inspect.Signature(merged)
        run.__annotations__ = {each.name: each.annotation for each in merged}
        return run

    return decorate
