"""The command's options, and their values as the Python interface takes them."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from symfit import __version__
from symfit.errors import SymfitError
from symfit.noise import LOSSES, NAMED
from symfit.solve.options import number

_INTRODUCTION = """\
Fit a formula to a table. No start values are needed.

examples:
  symfit "m*x+b" houses.csv --predict 140
  symfit "rate = Vm*conc/(K+conc)" assay.xlsx --plot assay.png
  symfit "a*exp(-k*x)+c" decay.csv --sigma error --bounds k=0: --json
  symfit "a*exp(-k*t)" runs.csv --col t=time --by run --shared k
  symfit "K/(1+exp(-r*(x-m)))" plate.csv --x Time --y A1:H12 --by column
  symfit --load calibration.json --invert 0.42
  symfit "m*x+b" --explain --emit line.py
"""
# Enough for the parser to see that a file is too long.
_MOST_MODEL_CHARACTERS = 1_000_000
_ENDING = "exit status: 0 converged; 1 a result with another status; 2 bad input"

# By group: each option's name, its value (None for a switch; a leading + if repeatable), its help.
_OPTIONS: dict[str, list[tuple[str, str | None, str]]] = {
    "columns (by header, or by position from 1)": [
        ("x", "COL", "the column of x"),
        ("y", "+COL", "the column to fit; or replicates: A,B or A1:H12 or 'Rep*'"),
        ("col", "+NAME=COL", "the column of any variable"),
        ("sigma", "+COL", "true standard deviations: err, 3.0, 0.1+0.02*fit; A=COL"),
        ("sigma-x", "+COL", "standard deviations of x; by variable, as t=COL"),
        ("weights", "+COL", "relative weights on the squares: w, 1/y^2, 1/fit; A=COL"),
        ("trials", "+COL", "how many trials each row's successes are out of"),
        ("where", "+CONDITION", """keep rows: "30 < x < 38 and well != 'blank'\""""),
    ],
    "parameters and loss": [
        ("start", "+a=1,b=2", "start values, some or all"),
        ("fix", "+a=1", "hold parameters"),
        ("bounds", "+a=0:10,b=0:", "keep parameters within limits"),
        ("noise", "KIND", f"fit by likelihood: {', '.join(NAMED)}"),
        ("pooled", None, "one noise level for all responses"),
        ("robust", "LOSS", f"resist outliers: {', '.join(LOSSES)}"),
        ("robust-scale", "S", "where the loss bends (default: from the residuals)"),
    ],
    "questions": [
        ("predict", "+22,23", "values or dates; also t=1,p=2, or a data file"),
        ("invert", "+Y", "each x at which the curve reaches Y; or B=Y"),
        ("derive", "+N=FORMULA", 'a value with its error: "half = log(2)/k", "area(0, 24)"'),
        ("level", "0.95", "the level of all intervals"),
        ("profile", None, "profile-likelihood intervals"),
        ("vs", "+MODEL", "rank against another formula"),
    ],
    "output": [
        ("json", None, "print one JSON record and nothing else"),
        ("plot", "FILE", "PNG, SVG or PDF; - draws in the terminal"),
        ("states", None, "in the plot, also the states that were not observed"),
        ("output", "FILE", "rows with fits and intervals, as CSV or Parquet"),
        ("save", "FILE.json", "keep the fit, to use later without the data"),
        ("load", "FILE.json", "take a saved fit in place of MODEL and DATA"),
        ("emit", "FILE.py|.c", "write the generated module, or C; - prints the module"),
        ("explain", None, "show the summed squared error and its derivatives"),
        ("excel", None, "give the curve as a spreadsheet's cell formula"),
        ("latex", None, "give the formula as LaTeX"),
        ("variables", "t,p", "the variables, where there is no data"),
    ],
    "the plot": [
        ("xscale", "log|linear", "default: log where the values span decades"),
        ("yscale", "log|linear", "the same for the vertical axis"),
        ("xlabel", "TEXT", "default: the column's header"),
        ("ylabel", "TEXT", "the same for the vertical axis"),
        ("title", "TEXT", 'default: the formula; "" for none'),
        ("overlay", None, "all groups, or all responses, in one panel"),
    ],
    "many curves and large data": [
        ("by", "+COL,COL", "fit each group of rows; or each of --y: --by column"),
        ("shared", "+a,b", "parameters that all groups have in common"),
        ("threads", "N", "default: all cores"),
        ("scheduler", "ADDRESS", "fit on a Dask cluster"),
    ],
    "iteration": [
        ("method", "lm|gd", "damped Gauss-Newton (default) or gradient descent"),
        ("learning-rate", "R", "for gd (default: a stable one)"),
        ("steps", "N", "the most steps to take"),
        ("trace", None, "print the parameters and the loss as they change"),
    ],
    "files that are ambiguous": [
        ("sep", "CHAR", "the separator; also tab or space"),
        ("decimal", ".|,", "the decimal mark"),
        ("skip", "N", "lines above the table"),
        ("encoding", "NAME", "such as utf-8, cp1252 or gbk"),
        ("sheet", "NAME", "the sheet of a workbook"),
        ("dates", "dmy|mdy", "whether the day or the month comes first"),
        ("times", "hm|ms", "whether 1:30 is hours and minutes, or minutes and seconds"),
        ("time-unit", "UNIT", "of dates and elapsed times: s, min, h or d (default)"),
        ("missing", "+BLQ,ND", "more texts that mean a missing value"),
        ("table", "N|all", "one of a file's tables, or all of them joined"),
        ("transpose", None, "the table lies sideways"),
    ],
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SymfitError(f"{message[0].upper()}{message[1:]}. See symfit --help.")


def _formatter(prog: str) -> argparse.HelpFormatter:
    return argparse.RawDescriptionHelpFormatter(prog, max_help_position=28, width=80)


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    usage = "symfit MODEL [DATA...] [options]"
    parser = _Parser(
        "symfit", usage, _INTRODUCTION, _ENDING, formatter_class=_formatter, allow_abbrev=False
    )
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs="?",
        help="a formula; or statements, name = formula; or @FILE",
    )
    parser.add_argument(
        "data", metavar="DATA", nargs="*", help="text, spreadsheet or Parquet files; - is stdin"
    )
    parser.add_argument("--version", action="version", version=f"symfit {__version__}")
    for title, options in _OPTIONS.items():
        group = parser.add_argument_group(title)
        for name, value, text in options:
            kind: dict[str, Any] = (
                {"action": "store_true"} if value is None else {"metavar": value.lstrip("+")}
            )
            kind |= {"action": "append", "default": []} if value and value[0] == "+" else {}
            group.add_argument(f"--{name}", help=text, **kind)
    # "-a*x+b" and "-5,-3" are values. A mark that no argument can hold keeps argparse off them.
    marked = [
        f"\0{w}" if w[:1] == "-" and w[1:2] not in ("", "-") and w != "-h" else w for w in words
    ]
    arguments = parser.parse_intermixed_args(marked or ["--help"])
    if arguments.model is None and arguments.load is None:
        parser.error("the following arguments are required: MODEL")
    for name, value in vars(arguments).items():
        if isinstance(value, str | list):
            cleaned = (
                value.lstrip("\0") if isinstance(value, str) else [w.lstrip("\0") for w in value]
            )
            setattr(arguments, name, cleaned)
    return arguments


def model_text(given: str) -> str:
    """`@FILE` stands for the text of that file."""
    if not given.startswith("@"):
        return given
    try:
        with open(given[1:], encoding="utf-8-sig") as file:
            return file.read(_MOST_MODEL_CHARACTERS)
    except OSError as error:
        raise SymfitError(f"Cannot read the model in {given[1:]!r}: {error.strerror}.") from None
    except ValueError:
        raise SymfitError(f"The model in {given[1:]!r} is not UTF-8 text. Save it so.") from None


def listed(texts: Sequence[str]) -> list[str]:
    return [item.strip() for text in texts for item in text.split(",") if item.strip()]


def assignments(items: Sequence[str], option: str, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in items:
        name, sign, value = (part.strip() for part in item.partition("="))
        if not (name and sign and value):
            raise SymfitError(f"Cannot read {option} {item!r}. Write it as {option} {example}.")
        if name in pairs:
            raise SymfitError(f"{option} names {name!r} twice. Give it once.")
        pairs[name] = value
    return pairs


def _bounds(name: str, text: str) -> tuple[str | None, str | None]:
    if text.count(":") != 1:
        raise SymfitError(
            f"Cannot read --bounds {name}={text}. Write {name}=0:10, or {name}=0: for one side."
        )
    low, high = text.split(":")
    return low.strip() or None, high.strip() or None


def file_options(arguments: argparse.Namespace) -> dict[str, Any]:
    as_typed = ("sep", "decimal", "encoding", "sheet", "dates", "times", "time_unit", "transpose")
    options = {name: getattr(arguments, name) for name in as_typed}
    for name in ("skip", "table"):
        count = getattr(arguments, name)
        options[name] = int(count) if count and count.isdecimal() else count
    return options | {"missing": tuple(listed(arguments.missing))}


def _one_or_more(texts: list[str]) -> str | list[str] | None:
    return texts if texts[1:] else texts[0] if texts else None


def fit_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """What `fit`, `fit_many` and `compare` all take."""
    columns: dict[str, Any] = assignments(arguments.col, "--col", "t=Time")
    for name in ("x", "y"):
        if given := getattr(arguments, name):
            if name in columns:
                raise SymfitError(f"{name} is given twice, by --col and by --{name}. Give it once.")
            columns[name] = given
    bounds = assignments(listed(arguments.bounds), "--bounds", "a=0:10,b=0:")
    passed_on = ("where", "noise", "pooled", "robust", "robust_scale", "steps", "threads")
    return {name: getattr(arguments, name) for name in passed_on} | {
        "sigma": _one_or_more(arguments.sigma),
        "sigma_x": _one_or_more(arguments.sigma_x),
        "trials": _one_or_more(arguments.trials),
        "weights": _one_or_more(arguments.weights),
        "columns": columns,
        "start": assignments(listed(arguments.start), "--start", "a=1,b=2"),
        "fix": assignments(listed(arguments.fix), "--fix", "a=1"),
        "bounds": {name: _bounds(name, text) for name, text in bounds.items()},
        **file_options(arguments),
    }


def inverted_values(arguments: argparse.Namespace) -> dict[str | None, list[float]]:
    """By response. In `B=1,2` the name holds for both values."""
    values: dict[str | None, list[float]] = {}
    for text in arguments.invert:
        name = None
        for item in listed([text]):
            given, sign, value = item.rpartition("=")
            name = given.strip() if sign else name
            values.setdefault(name, []).append(number(value.strip(), "--invert"))
    return values
