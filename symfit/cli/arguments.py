"""Read the command's options, and give their values as the Python interface takes them."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from symfit import __version__
from symfit.cli.options import ENDING, INTRODUCTION, OPTIONS
from symfit.data.cells.values import parse_number
from symfit.errors import SymfitError
from symfit.solve.options import number

# Enough for the parser to see that a file is too long.
_MOST_MODEL_CHARACTERS = 1_000_000
TABLE_SUFFIXES = (".csv", ".txt", ".tsv", ".xlsx", ".parquet")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SymfitError(f"{message[0].upper()}{message[1:]}. See symfit --help.")


def _formatter(prog: str) -> argparse.HelpFormatter:
    return argparse.RawDescriptionHelpFormatter(prog, max_help_position=28, width=80)


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    usage = "symfit MODEL [DATA...] [options]"
    parser = _Parser(
        "symfit",
        usage,
        INTRODUCTION,
        ENDING,
        formatter_class=_formatter,
        add_help=False,
        allow_abbrev=False,
    )
    parser.add_argument("model", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("data", nargs="*", help=argparse.SUPPRESS)
    for title, options in OPTIONS.items():
        group = parser.add_argument_group(title)
        for name, value, text in options:
            kind: dict[str, Any] = (
                {"action": "store_true"} if value is None else {"metavar": value.lstrip("+")}
            )
            kind |= {"action": "append", "default": []} if value and value[0] == "+" else {}
            group.add_argument(f"--{name}", help=text, **kind)
    about = parser.add_argument_group("about")
    about.add_argument("-h", "--help", action="help", help="show this text")
    about.add_argument("--version", action="version", version=f"symfit {__version__}")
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


class SampleFile(NamedTuple):
    job: str  # "invert" or "predict"
    path: str
    response: str | None = None


def _file_to_invert(text: str) -> SampleFile | None:
    """A number is a value, even where a file has that name."""
    response, _, rest = text.partition("=")
    for name, path in ((None, text), (response.strip(), rest)):
        if os.path.isfile(path) and parse_number(path, None) is None:
            return SampleFile("invert", path, name)
    if text.lower().endswith(TABLE_SUFFIXES):
        raise SymfitError(f"There is no file {text} to invert. Check its path.")
    return None


def take_sample_file(arguments: argparse.Namespace) -> SampleFile | None:
    """The file whose rows are answered one by one. It leaves the option that named it."""
    files = {text: found for text in arguments.invert if (found := _file_to_invert(text))}
    if arguments.answers and not files:
        files = {t: SampleFile("predict", t) for t in arguments.predict if os.path.isfile(t)}
        if not files:
            raise SymfitError(
                "--answers writes the rows of a file. Add --invert FILE or --predict FILE."
            )
    if len(files) > 1:
        raise SymfitError(f"One file of samples is answered at a time, not {' and '.join(files)}.")
    for text, found in files.items():
        setattr(arguments, found.job, [t for t in getattr(arguments, found.job) if t != text])
    return next(iter(files.values()), None)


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
