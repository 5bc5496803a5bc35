"""The kinds of file that --plot and --output write."""

from __future__ import annotations

import os

from symfit.errors import SymfitError

Target = str | os.PathLike[str]
SUFFIXES = {"plot": (".png", ".svg", ".pdf"), "output": (".csv", ".parquet")}


def suffix_of(target: Target, option: str) -> str:
    """The suffix that says what to write, in lower case."""
    for suffix in SUFFIXES[option]:
        if os.fspath(target).lower().endswith(suffix):
            return suffix
    raise SymfitError(f"--{option} needs a name that ends in {' or '.join(SUFFIXES[option])}.")
