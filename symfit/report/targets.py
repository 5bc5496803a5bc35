"""The kinds of file that plots and exports are written as."""

from __future__ import annotations

import os
import re

from symfit.errors import SymfitError, either

Target = str | os.PathLike[str]
_TABLES = (".csv", ".parquet", ".xlsx")
SUFFIXES = {
    "plot": (".png", ".svg", ".pdf"),
    "output": _TABLES,
    "answers": _TABLES,
    "save": (".json",),
}
C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
_METHODS = {"plot": "plot()", "output": "write()", "answers": "write()", "save": "save()"}
_OTHER_LANGUAGES = re.compile(
    r"\.(h|c\+\+|hh|hpp|hxx|cu|cl|ino|cs|d|f|for|f77|f90|f95|f03|f08|fs|go|rs|zig|nim"
    r"|swift|java|kt|scala|groovy|clj|js|mjs|cjs|jsx|ts|tsx|dart|wat|wasm|jl|r|rmd|m|mlx|sce|sci|wl"
    r"|nb|mpl|sas|do|stan|mo|ipf|gp|lua|rb|pl|php|tcl|hs|ml|ex|erl|lisp|scm|pas|ada|adb|vb|vba|bas"
    r"|sh|ps1|bat|sql|v|sv|vhd|vhdl|glsl|hlsl|asm|tex|ipynb)",
    re.IGNORECASE,
)


def suffix_of(target: Target, option: str) -> str:
    """The suffix that says what to write, in lower case."""
    for suffix in SUFFIXES[option]:
        if os.fspath(target).lower().endswith(suffix):
            return suffix
    writer = either(python=_METHODS[option], command=f"--{option}")
    raise SymfitError(f"{writer} needs a name that ends in {' or '.join(SUFFIXES[option])}.")


def stem_of(target: Target) -> str:
    return os.path.splitext(os.path.basename(target))[0]


def is_c(target: Target) -> bool:
    return os.fspath(target).lower().endswith(C_SUFFIXES)


def check_module_name(target: Target) -> None:
    """Any name will do for the module, but one that promises another language."""
    suffix = os.path.splitext(target)[1]
    if _OTHER_LANGUAGES.fullmatch(suffix):
        writer = either(python="emit()", command="--emit")
        raise SymfitError(f"{writer} writes Python or C, not {suffix}. End the name in .py or .c.")
