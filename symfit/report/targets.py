"""The kinds of file that plots and exports are written as."""

from __future__ import annotations

import os

from symfit.errors import SymfitError, either

Target = str | os.PathLike[str]
SUFFIXES = {"plot": (".png", ".svg", ".pdf"), "output": (".csv", ".parquet")}
_METHODS = {"plot": "plot()", "output": "write()"}


def suffix_of(target: Target, option: str) -> str:
    """The suffix that says what to write, in lower case."""
    for suffix in SUFFIXES[option]:
        if os.fspath(target).lower().endswith(suffix):
            return suffix
    writer = either(python=_METHODS[option], command=f"--{option}")
    raise SymfitError(f"{writer} needs a name that ends in {' or '.join(SUFFIXES[option])}.")
