"""What may be asked together with --load."""

from __future__ import annotations

from argparse import Namespace

from symfit.api.fits import Fits
from symfit.api.loading import load
from symfit.api.loading.bare import unsupported
from symfit.api.loading.results import BareFits, BareResult, needs_rows
from symfit.api.result import Result
from symfit.errors import SymfitError, option, spelled
from symfit.report.scenes.look import OPTIONS

_QUESTIONS = {"load", "predict", "invert", "answers", "derive", "level", "missing", "threads"}
_OUTPUTS = {"json", "emit", "explain", "excel", "latex", "save", "output"}
_OF_ROWS = ("plot", "profile", "vs", "test", "states", *OPTIONS)


def loaded_fit(arguments: Namespace) -> Result | Fits:
    given = [name for name, value in vars(arguments).items() if value not in (None, False, [])]
    if arguments.model is not None:
        raise SymfitError(
            "--load takes no formula and no data: the file holds the fit. "
            "To predict at the rows of a file, give it to --predict."
        )
    for name in (name for name in _OF_ROWS if name in given):
        raise needs_rows(spelled(option(name)))
    for name in (name for name in given if name not in _QUESTIONS | _OUTPUTS):
        raise SymfitError(
            f"{option(name)} does not work with --load, which fits nothing. Leave it out."
        )
    fit = load(arguments.load)
    if isinstance(fit, Fits) and arguments.emit:
        raise SymfitError("--emit writes one curve, and this file holds a batch. Leave it out.")
    if isinstance(fit, Result) and arguments.output:
        raise needs_rows("--output")
    if isinstance(fit, BareResult | BareFits):
        for name in (name for name in ("invert", "answers", "save") if name in given):
            raise unsupported(f"what {option(name)} asks for", "range of the data")
    return fit
