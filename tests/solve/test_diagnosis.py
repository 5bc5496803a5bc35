"""A fit that cannot be trusted says why."""

import numpy as np
import pytest

import symfit

GAUSSIAN = "a*exp(-(x-m)**2/(2*s**2))+c"
X = np.linspace(0, 10, 80)
NOISE = np.random.default_rng(0).normal(0, 0.1, 80)
YEARS = np.arange(1990.0, 2021)
ONE_HIGH_ROW = np.append(5, NOISE[1:] - 0.3 * (X[1:] < 0.3))  # any fast decay goes through it


@pytest.mark.parametrize(
    ("formula", "x", "y", "status", "cause"),
    [
        ("a*b*x", X, 2 * X + NOISE, "undetermined", "cannot separate a and b"),
        ("a*exp(k*x+b)", X, np.exp(X / 3) + NOISE, "undetermined", "cannot separate a and b"),
        ("a*exp(k*x)", 0 * X + 2, 3 + NOISE, "undetermined", "cannot separate a and k"),
        ("a*exp(k*x)", X, 0 * X, "undetermined", "cannot determine k"),
        ("a*exp(k*x)", YEARS, np.exp(YEARS / 2 - 995), "diverged", "outside the range of float64"),
        ("a*exp(k*x)+c", X, 2 * X + 1, "undetermined", "c ran away: the error keeps falling"),
        ("a*exp(k*x)+c", X, ONE_HIGH_ROW, "undetermined", "cannot determine k: other values fit"),
        (GAUSSIAN, X, NOISE, "undetermined", "no better than a constant"),
        (GAUSSIAN, X, 0 * X + 1, "undetermined", "m and s: that term's amplitude is zero"),
    ],
)
def test_the_status_and_the_cause(formula, x, y, status, cause):
    with pytest.warns(symfit.FitWarning) as issued:
        result = symfit.fit(formula, x=x, y=y)
    assert result.status == status
    assert cause in result.warnings[0]
    assert [str(warning.message) for warning in issued] == result.warnings


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(20))
def test_a_good_fit_raises_no_alarm(seed):
    rng = np.random.default_rng(seed)
    x = np.linspace(-4, 4, rng.integers(12, 60))
    y = 3 * np.exp(-(x**2) / 2) + rng.normal(0, 10 ** rng.uniform(-14, -0.7), len(x))
    assert symfit.fit(GAUSSIAN, x=x, y=y).status == "converged"


def test_a_step_limit_is_not_papered_over_by_the_search():
    y = 3 * np.exp(-((X - 5) ** 2) / 2) + NOISE
    with pytest.warns(symfit.FitWarning, match="Raise steps="):
        result = symfit.fit(GAUSSIAN, x=X, y=y, start={"a": 1, "m": 4, "s": 2, "c": 1}, steps=1)
    assert (result.status, result.steps) == ("step_limit", 1)


def test_a_start_on_a_maximum_is_not_converged_there():
    # At a = 0 the slope of the error is exactly zero, and the error is at its largest nearby.
    x, y = np.array([-1.0, 0, 1, 2, 2]), np.array([-3.0, 1, -3, 1, 1])
    result = symfit.fit("cos(a)+sin(a)*x", x=x - x @ (y - 1) / (y - 1).sum(), y=y, start={"a": 0})
    assert abs(result.params["a"]) > 0.5


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a*log(x)+b", r"log\(x\) is not finite at row 1, column 'x'"),
        ("a*exp(k*sqrt(x-3))", r"sqrt\(x - 3\) is not finite at row 1, column 'x'"),
        ("log(y) = a*exp(k*x)", r"log\(y\) is not finite at row 2, column 'y'"),
    ],
)
def test_the_row_and_the_term_that_are_not_finite(formula, message):
    with pytest.raises(symfit.SymfitError, match=message):
        symfit.fit(formula, x=X, y=NOISE)


@pytest.mark.parametrize("formula", ["m*x+b", "a*exp(k*x)"])
@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_a_response_whose_squares_leave_float64_is_refused(formula, unit):
    with pytest.raises(symfit.SymfitError, match="Rescale"):
        symfit.fit(formula, x=X, y=(np.exp(X / 5) + NOISE) * unit)


def test_a_formula_that_lacks_a_term_gets_a_note():
    clean = np.exp(X / 5) + NOISE
    assert symfit.fit("a*exp(k*x)", x=X, y=clean).notes == []
    (note,) = symfit.fit("a*exp(k*x)", x=X, y=clean + np.sin(2 * X)).notes
    assert "follow a pattern" in note
