"""Fit a formula to a table, through symbolic derivatives and generated Numba code."""

from symfit.comparison import Comparison, compare
from symfit.errors import FitWarning, SymfitError
from symfit.fits import Fits
from symfit.model import Model
from symfit.pipeline import fit, fit_many
from symfit.result import Result

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "FitWarning",
    "Fits",
    "Model",
    "Result",
    "SymfitError",
    "compare",
    "fit",
    "fit_many",
]
