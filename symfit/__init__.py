"""Fit a formula to a table, through symbolic derivatives and generated Numba code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from symfit.errors import FitWarning, SymfitError

if TYPE_CHECKING:
    from symfit.api.compare import compare
    from symfit.api.comparison import Comparison
    from symfit.api.fits import Fits
    from symfit.api.loading import load
    from symfit.api.model import Model
    from symfit.api.pipeline import fit, fit_many
    from symfit.api.result import Result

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
    "load",
]
_HOMES = {"Comparison": "comparison", "compare": "compare", "Fits": "fits", "Model": "model"}
_HOMES |= {"fit": "pipeline", "fit_many": "pipeline", "Result": "result", "load": "loading"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command is listening for Ctrl-C before NumPy loads."""
    if name not in _HOMES:
        raise AttributeError(f"module 'symfit' has no attribute {name!r}")
    home = f"symfit.api.{_HOMES[name]}"
    return globals().setdefault(name, getattr(import_module(home), name))


def __dir__() -> list[str]:
    return __all__
