"""Derived values, against the `uncertainties` package and closed forms."""

import numpy as np
import pandas as pd
import pytest
import uncertainties
from fit_helpers import GAUSSIAN
from numpy.testing import assert_allclose
from scipy import stats
from uncertainties import umath

import symfit
from symfit import SymfitError

DECAY, X = "a*exp(-k*x) + c", np.linspace(0, 8, 40)


def decays(count=1):
    return np.random.default_rng(0).normal(5 * np.exp(-0.6 * X) + 1, 0.1, (count, len(X)))


def uncertain(fit):
    return uncertainties.correlated_values(list(fit.params.values()), fit.covariance)


def assert_as(found, expected, rtol=1e-9):
    assert_allclose([found.value, found.stderr], [expected.n, expected.s], rtol=rtol)


@pytest.fixture(scope="module")
def fit():
    return symfit.fit(DECAY, x=X, y=decays()[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("log(2)/k", lambda a, k, c: np.log(2) / k),
        ("sqrt(a**2 + c)*erf(k)**c", lambda a, k, c: umath.sqrt(a**2 + c) * umath.erf(k) ** c),
        ("where(k < 0, a, (-c)**2) - max(a, c)", lambda a, k, c: c**2 - a),
        ("curve(2)", lambda a, k, c: a * umath.exp(-2 * k) + c),
        ("curve(1/k)", lambda a, k, c: a / np.e + c),
        ("slope(0)", lambda a, k, c: -a * k),
        ("slope(c)", lambda a, k, c: -a * k * umath.exp(-k * c)),
        ("area(0, 24)", lambda a, k, c: a / k * (1 - umath.exp(-24 * k)) + 24 * c),
        ("area(1/k, 0)", lambda a, k, c: -a / k * (1 - 1 / np.e) - c / k),
    ],
)
def test_as_uncertainties_propagates(fit, text, expected):
    assert_as(fit.derive(text), expected(*uncertain(fit)), rtol=1e-7 if "(c)" in text else 1e-9)


def test_the_interval_is_students(fit):
    half = fit.derive("half = log(2)/k", level=0.9)
    assert_allclose(half.interval, stats.t.interval(0.9, fit.dof, half.value, half.stderr))


@pytest.mark.parametrize(("origin", "width"), [(0, 1.0), (1.7e9, 1.0), (0, 0.01)])
def test_a_peak_and_its_area(origin, width):
    x = origin + np.linspace(0, 20, 4000)
    y = np.random.default_rng(0).normal(3 * np.exp(-(((x - origin - 7) / width) ** 2) / 2), 0.02)
    fit = symfit.fit(
        "h*exp(-(x - m)**2/(2*s**2))", x=x, y=y, start={"h": 3, "m": origin + 7, "s": width}
    )
    (h, m, s), close = uncertain(fit), 1e-5 if origin else 1e-8
    assert_as(fit.derive("peak()"), h, close)
    assert_as(fit.derive("peak_x()"), m, close * 10)
    assert_as(fit.derive("area(-inf, inf)"), h * s * np.sqrt(2 * np.pi), close)
    assert_as(fit.derive("slope(m - s)"), h / s / np.sqrt(np.e), close * 100)
    level = fit.derive(f"slope({fit.params['m']!r})")
    assert_allclose(level.stderr, h.n / s.n**2 * m.s, rtol=1e-4)


def test_a_polynomial_in_timestamps_keeps_its_digits():
    t = np.linspace(0, 100, 101)
    y = np.random.default_rng(0).normal(5 - (t - 40) ** 2 / 100 + 1e-5 * t**3, 0.1)
    near, far = (symfit.fit("poly(x, 3)", x=t + origin, y=y) for origin in (0, 1.7e9))
    for text in ("curve({0} + 30)", "slope({0} + 30)", "area({0}, {0} + 90)", "peak_x() - {0}"):
        found, expected = far.derive(text.format("1.7e9")), near.derive(text.format(0))
        assert_allclose(found[:2], expected[:2], rtol=1e-6)


def test_at_the_edge_of_a_domain():
    x = np.linspace(0, 4, 20)
    fit = symfit.fit(
        "a*x + b*x**2*sqrt(x)**2", x=x, y=np.random.default_rng(0).normal(x + x**3, 0.1)
    )
    assert_as(fit.derive("slope(0)"), uncertain(fit)[0], rtol=1e-6)


def test_what_has_no_value_or_no_error(fit):
    assert np.isnan(fit.derive("area(0, inf)").value)  # the curve levels off above zero
    assert np.isnan(fit.derive("log(-k)").stderr)
    edge = fit.derive("peak_x()")
    assert edge.value == 0 and np.isnan(edge.stderr)
    with pytest.warns(symfit.FitWarning, match="cannot separate a and b"):
        assert np.isnan(symfit.fit("a*b*x", x=X, y=X + decays()[0] / 9).derive("a").stderr)


def test_a_fixed_parameter_is_exact():
    fit = symfit.fit(DECAY, x=X, y=decays()[0], fix={"c": 0.0})
    assert fit.derive("sqrt(c) + 2")[:2] == (2, 0)
    assert_allclose(fit.derive("2*k + c").stderr, 2 * fit.stderr["k"])


def test_definitions_without_a_variable_are_reported(fit):
    other = symfit.fit("k = log(2)/half; y = a*exp(-k*x) + c", x=X, y=decays()[0])
    assert_allclose(other.derived["k"][:2], [fit.params["k"], fit.stderr["k"]], rtol=1e-7)
    assert_allclose(other.derive("1/k").value, 1 / fit.params["k"], rtol=1e-7)
    assert "\nDerived " in str(other) and "Derived" in other._repr_html_()


def test_of_one_among_several_responses():
    y = decays(2)
    fit = symfit.fit("A = a*exp(-k*x) + c; B = b*exp(-k*x) + c", x=X, y={"A": y[0], "B": y[1]})
    _, k, _, b = uncertain(fit)
    assert_as(fit.derive("slope(B, 0)"), -b * k)
    with pytest.raises(SymfitError, match=r"Say which curve first, as in slope\(A, x\)"):
        fit.derive("slope(0)")


@pytest.mark.parametrize("shared", [(), "k"])
def test_for_each_curve_of_a_batch(shared):
    fits = symfit.fit_many(DECAY, x=X, y=decays(5), shared=shared)
    ratio, area = fits.derive("a/k"), fits.derive("area(0, 1) - c")
    for i, each in enumerate(fits):
        a, k, _ = uncertain(each)
        expected = a / k * (1 - umath.exp(-k))
        assert_allclose([ratio.value[i], ratio.stderr[i]], [(a / k).n, (a / k).s], rtol=1e-9)
        assert_allclose([area.value[i], area.stderr[i]], [expected.n, expected.s], rtol=1e-9)


def test_in_the_report_the_record_and_the_output(command, tmp_path, fit):
    path, out = tmp_path / "decays.csv", tmp_path / "out.csv"
    pd.DataFrame({"x": np.tile(X, 2), "y": decays(2).ravel(), "run": np.repeat([1, 2], 40)}).to_csv(
        path, index=False
    )
    asked = "--derive", "half = log(2)/k", "--derive", "tenth = half*log2(10)"
    half = fit.derive("log(2)/k")
    found = command(DECAY, path, "--where", "run == 1", *asked, "--json").record["derived"]
    assert list(found) == ["half", "tenth"]
    assert_allclose(
        [found["half"]["value"], *found["half"]["confidence"]], [half.value, *half.interval]
    )
    assert_allclose(found["tenth"]["stderr"], half.stderr * np.log2(10))
    assert "3.706 ± 0.084" in command(DECAY, path, "--by", "run", *asked, "--output", out).out
    assert_allclose(pd.read_csv(out).loc[0, ["half", "half_stderr"]].tolist(), half[:2], rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log(2)/kk", "kk is not a parameter. Known are: a, k, c"),
        ("a*x", "x varies from row to row"),
        ("k = 2*a", "The name k is taken"),
        ("area(1)", r"Write area\(a, b\)"),
        ("curve(inf)", "inf is not a parameter"),
        ("1j*a", "must be real"),
        ("__import__('os')", "Unknown function"),
        ("", "Give one formula"),
    ],
)
def test_refusals(fit, text, message):
    with pytest.raises(SymfitError, match=message):
        fit.derive(text)


def test_curves_of_a_batch_each_have_their_own_range_and_limits():
    rng = np.random.default_rng(1)
    a, m, s = rng.uniform([1, 2, 0.3], [5, 6, 1], (70, 3)).T[..., None]  # more than one lot
    x = X + rng.uniform(-1, 1, (70, 1))
    y = rng.normal(a * np.exp(-((x - m) ** 2) / (2 * s**2)), 0.01)
    y[3] = np.nan
    with pytest.warns(symfit.FitWarning):
        fits = symfit.fit_many(GAUSSIAN, x=x, y=y, fix={"c": 0})
    for asked, closed in {
        "peak()": "a",
        "peak_x()": "m",
        "curve(m + s)": "a*exp(-1/2)",
        "slope(m - s)": "a*exp(-1/2)/s",
        "area(m, inf)": "a*s*sqrt(pi/2)",
        "area(4, m)": "a*s*sqrt(pi/2)*erf((m - 4)/(s*sqrt(2)))",
    }.items():
        found, wanted = fits.derive(asked), fits.derive(closed)
        assert_allclose(found.value, wanted.value, rtol=1e-8, err_msg=asked)
        assert_allclose(found.stderr, wanted.stderr, rtol=1e-5, err_msg=asked)
