"""The functions that a formula may call. To add one, add a line to FUNCTIONS."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from symfit.formula.language.pieces import on_arrays

ARGUMENTS = "uvw"  # what a derivative's formula calls them


class Function(NamedTuple):
    evaluate: Callable[..., Any]  # on NumPy arrays
    code: str  # its name in generated code: from `math`, or a file of templates/math
    derivatives: tuple[str, ...]  # for each argument a formula, or a name from SLOPES
    # How its argument is sized when start values are drawn: it changes character near 1 ("bend"),
    # repeats ("wave"), or has no natural size ("plain").
    shape: str = "bend"
    # Whether its value or its slope can be infinite where the argument is a fine number.
    is_unbounded: bool = False


def _voigt(part: int) -> Callable[..., Any]:
    return on_arrays("faddeeva", "_voigt_line", part)


FUNCTIONS = {
    "exp": Function(np.exp, "exp", ("exp(u)",), is_unbounded=True),
    "expm1": Function(np.expm1, "expm1", ("exp(u)",), is_unbounded=True),
    "log": Function(np.log, "log", ("1/u",), "plain", True),
    "log10": Function(np.log10, "log10", ("1/(u*log(10))",), "plain", True),
    "log2": Function(np.log2, "log2", ("1/(u*log(2))",), "plain", True),
    "log1p": Function(np.log1p, "log1p", ("1/(1 + u)",), is_unbounded=True),
    "sqrt": Function(np.sqrt, "math.sqrt", ("1/(2*sqrt(u))",), "plain", True),
    "cbrt": Function(np.cbrt, "cbrt", ("1/(3*cbrt(u)**2)",), "plain", True),
    "abs": Function(np.abs, "abs", ("where(u < 0, -1, where(u > 0, 1, 0))",), "plain"),
    "sign": Function(np.sign, "signum", ("0",), "plain"),
    "sin": Function(np.sin, "sin", ("cos(u)",), "wave"),
    "cos": Function(np.cos, "cos", ("-sin(u)",), "wave"),
    "tan": Function(np.tan, "tan", ("1 + tan(u)**2",)),
    "sinc": Function(on_arrays("sinc"), "sinc", ("sinc_slope",)),
    "asin": Function(np.arcsin, "math.asin", ("1/sqrt((1 - u)*(1 + u))",), is_unbounded=True),
    "acos": Function(np.arccos, "math.acos", ("-1/sqrt((1 - u)*(1 + u))",), is_unbounded=True),
    "atan": Function(np.arctan, "atan", ("1/(1 + u**2)",)),
    "atan2": Function(np.arctan2, "atan2", ("v/(u**2 + v**2)", "-u/(u**2 + v**2)"), "plain", True),
    "sinh": Function(np.sinh, "sinh", ("cosh(u)",), is_unbounded=True),
    "cosh": Function(np.cosh, "cosh", ("sinh(u)",), is_unbounded=True),
    "tanh": Function(np.tanh, "tanh", ("4*exp(-2*abs(u))/(1 + exp(-2*abs(u)))**2",)),
    "asinh": Function(np.arcsinh, "asinh", ("1/sqrt(1 + u**2)",)),
    "acosh": Function(np.arccosh, "acosh", ("1/sqrt((u - 1)*(u + 1))",), is_unbounded=True),
    "atanh": Function(np.arctanh, "atanh", ("1/((1 - u)*(1 + u))",), is_unbounded=True),
    # abs keeps SymPy from multiplying u**2 out, so that the compiler sees erf's own exponential.
    "erf": Function(on_arrays("erf"), "erf", ("2*exp(-abs(u)**2)/sqrt(pi)",)),
    "erfc": Function(on_arrays("erfc"), "erfc", ("-2*exp(-abs(u)**2)/sqrt(pi)",)),
    "erfcx": Function(on_arrays("erfcx"), "erfcx", ("erfcx_slope",), is_unbounded=True),
    # Generated code calls these by other names, and so leaves `gamma` to the parameters.
    "gamma": Function(
        on_arrays("gamma_function"), "gamma_function", ("gamma_slope",), is_unbounded=True
    ),
    "lgamma": Function(on_arrays("log_gamma"), "log_gamma", ("digamma",), is_unbounded=True),
    "lambertw": Function(
        on_arrays("lambertw"), "lambertw", ("1/(u + exp(lambertw(u)))",), is_unbounded=True
    ),
    "power": Function(
        np.power, "power", ("v*power(u, v)/u", "power(u, v)*log(u)"), "plain", is_unbounded=True
    ),
    # Parameters are real, so the derivative of a part is that part of the derivative.
    "real": Function(np.real, "real", ("1",), "plain"),
    "imag": Function(np.imag, "imag", ("1",), "plain"),
    "voigt_profile": Function(
        _voigt(0), "voigt_profile", ("voigt_slope_u", "voigt_slope_g", "voigt_slope_l"), "plain"
    ),
    # These choose between their arguments, and their derivatives choose in the same way.
    "min": Function(np.minimum, "minimum", ("", ""), "plain"),
    "max": Function(np.maximum, "maximum", ("", ""), "plain"),
    "where": Function(np.where, "where", ("", "", ""), "plain"),
}

# Derivatives that no formula gives, or none that keeps its digits. Each is a file of templates/math
# and takes the arguments of its function. A formula cannot call them.
SLOPES = {
    **{name: on_arrays(name) for name in ("sinc_slope", "erfcx_slope", "gamma_slope", "digamma")},
    "voigt_slope_u": _voigt(1),
    "voigt_slope_g": _voigt(2),
    "voigt_slope_l": _voigt(3),
}

SPELLINGS = {
    "ln": "log",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
    "gammaln": "lgamma",
    "absolute": "abs",
    "fabs": "abs",
    "minimum": "min",
    "maximum": "max",
    "pow": "power",
}

CONDITIONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
