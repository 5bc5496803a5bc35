"""Matplotlib's settings while symfit draws. It reads them as it makes ticks, even while saving."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib

# TrueType, since journals refuse the Type 3 fonts that are the default.
_FIXED: dict[Any, Any] = {"text.usetex": False, "text.parse_math": True, "pdf.fonttype": 42}
_NOT_STYLE = ("backend", "interactive", "date.epoch", "svg.", "docstring", "toolbar", "webagg")
_FONTS = ("font.family", "font.serif", "font.sans-serif", "font.monospace")
# The settings are the whole process's, so two threads would each restore the other's.
_turn = threading.RLock()


def _free_turn() -> None:
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_turn)


def _defaults() -> dict[Any, Any]:
    """For what the user has changed, but the fonts. Those chosen for TeX are TeX's own."""
    now, usual = matplotlib.rcParams, matplotlib.rcParamsDefault
    kept = _NOT_STYLE + (() if now["text.usetex"] else _FONTS)
    return {key: usual[key] for key in usual if not key.startswith(kept) and now[key] != usual[key]}


@contextmanager
def settings(is_own: bool = True) -> Iterator[None]:
    """A figure of the user's keeps the user's style."""
    with (
        _turn,
        matplotlib.rc_context((_defaults() if is_own else {}) | _FIXED),
        warnings.catch_warnings(),
    ):
        # The boxes in the picture say it well enough.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing|Matplotlib currently does not")
        yield
