"""The one exception and the one warning that users see, and how their messages name an option.

A message holds each option in both spellings, `--steps` and `steps=`. The interface that shows
the message chooses one, so a message can be made anywhere: on a thread, or on a Dask worker.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Unicode sets these code points aside for a program's own use, so no user's text holds them.
_CHOICE = re.compile("\ufdd0(?P<python>[^\ufdd1]*)\ufdd1(?P<command>[^\ufdd2]*)\ufdd2")
_interface = ContextVar("interface", default="python")


def either(*, python: str, command: str) -> str:
    """A part of a message that each interface words in its own way."""
    return f"\ufdd0{python}\ufdd1{command}\ufdd2"


def option(name: str, value: object = None) -> str:
    """An option by its keyword, with a value to give it if there is one."""
    flag = "--" + name.replace("_", "-")
    if value is True:
        return either(python=f"{name}=True", command=flag)
    if value is None:
        return either(python=f"{name}=", command=flag)
    return either(python=f"{name}={value!r}", command=f"{flag} {value}")


def spelled(message: str) -> str:
    """The message as the current interface words it."""
    return _CHOICE.sub(lambda choice: choice[_interface.get()], message)


@contextmanager
def spelling_for_command() -> Iterator[None]:
    token = _interface.set("command")
    try:
        yield
    finally:
        _interface.reset(token)


class SymfitError(ValueError):
    """Bad input. The message gives the cause and the remedy."""

    def __init__(self, message: str = "") -> None:
        super().__init__(spelled(message))
        self.message = message  # with its options still in both spellings

    def __str__(self) -> str:
        return spelled(self.message)


class FitWarning(UserWarning):
    """A result was produced, but something about it needs attention."""
