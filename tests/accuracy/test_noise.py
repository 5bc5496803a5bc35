"""Poisson, binomial and relative noise, held to statsmodels and to SciPy's optimisers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from table_helpers import returned, stream_every_file

import symfit
from symfit import SymfitError
from symfit.codegen.source.module import import_source

GROWTH, DECAY, LOGIT = "exp(a + b*x)", "a*exp(-x/k) + c", "1/(1 + exp(-(a + b*x)))"
TIMES = np.linspace(0, 30, 100)


def poisson(model, data=None, **options):
    return symfit.fit(model, data, noise="poisson", **options)


def counts(size, a=2.0, seed=0):
    """Of which many are zero."""
    x = np.linspace(0, 5, size)
    return x, np.random.default_rng(seed).poisson(np.exp(a - 0.7 * x)).astype(float)


def glm(design, y, family=None, **options):
    model = sm.GLM(y, np.column_stack(design), family or sm.families.Poisson(), **options)
    return model.fit(tol=0, tol_criterion="params", atol=1e-13, maxiter=60)


def assert_as(fit, expected, places=slice(None)):
    assert fit.status == "converged"
    errors = expected.bse[places]
    assert_allclose((list(fit.params.values()) - expected.params[places]) / errors, 0, atol=1e-5)
    assert_allclose(list(fit.stderr.values()), errors, rtol=1e-6)


def mortality(seed=0):
    rng, x = np.random.default_rng(seed), np.linspace(0, 9, 12)
    trials = rng.integers(8, 30, 12)
    dead = rng.binomial(trials, special.expit(1.3 * x - 6))
    return pd.DataFrame({"x": x, "y": dead, "n": trials})


def logit(table):
    outcomes = np.column_stack([table.y, table.n - table.y])
    return glm([table.x**0, table.x], outcomes, sm.families.Binomial())


@pytest.mark.parametrize("start", [None, {"a": 0, "b": 0}])
@pytest.mark.parametrize("size", [60, 5000, 300_000])
def test_counts(size, start):
    x, y = counts(size)
    fit, expected = poisson(GROWTH, x=x, y=y, start=start), glm([x**0, x], y)
    assert_as(fit, expected)
    assert_allclose([fit.deviance, fit.aic], [expected.deviance, expected.aic], rtol=1e-9)
    assert_allclose(fit.sse, expected.pearson_chi2, rtol=1e-5)
    assert fit.rows.whole().size == size


def test_huge_counts_do_not_cancel():
    x, rng = np.linspace(0, 1, 30), np.random.default_rng(0)
    mean = np.exp(30 + x)
    y = np.rint(rng.normal(mean, np.sqrt(mean)))
    fit = poisson(GROWTH, x=x, y=y)
    assert_allclose(fit.deviance, np.sum((y - fit.predict(x)) ** 2 / mean), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:The Identity link")
def test_a_line_from_a_start_where_it_is_negative():
    x = np.linspace(0, 5, 80)
    y = np.random.default_rng(1).poisson(4 + 9 * x).astype(float)
    expected = glm([x, x**0], y, sm.families.Poisson(sm.families.links.Identity()))
    for start in (None, {"m": -1, "b": -3}):
        assert_as(fit := poisson("m*x + b", x=x, y=y, start=start), expected)
        assert not fit.notes


@pytest.mark.parametrize("bounds", [None, {"c": (0, None)}])
def test_a_background_of_zero_stays_in_the_domain(bounds):
    curves = np.random.default_rng(0).poisson(20 * np.exp(-TIMES / 3), (8, 100))
    batch = symfit.fit_many(DECAY, x=TIMES, y=curves, noise="poisson", bounds=bounds)
    for y, together in zip(curves, batch):

        def deviance(p, y=y):
            """The last parameter is what the edge keeps from being negative."""
            mean = p[0] * (np.exp(-TIMES / p[1]) - (not bounds) * np.exp(-30 / p[1])) + p[2]
            return 2 * special.kl_div(y, mean).sum()

        limits, options = [(1, 99), (1, 9), (0, 1)], {"ftol": 1e-15}
        least = optimize.minimize(deviance, [20, 3, 0.01], bounds=limits, options=options).fun
        for fit in (poisson(DECAY, x=TIMES, y=y, bounds=bounds), together):
            assert fit.status == "converged" and fit.predict(TIMES).min() >= 0
            assert fit.deviance == pytest.approx(least, abs=1e-5)


@pytest.mark.parametrize("width", [0.2, 0.5])
def test_a_stray_count_far_in_a_tail(width):
    """A Gaussian's likeliest centre and width are the counts' moments."""
    x = np.linspace(0, 20, 80)
    y = np.random.default_rng(0).poisson(500 * np.exp(-((x - 4) ** 2) / (2 * width**2))) + (x == 20)
    fit, centre = poisson("a*exp(-(x - m)**2/(2*s**2))", x=x, y=y), np.average(x, weights=y)
    spread = np.sqrt(np.average((x - centre) ** 2, weights=y))
    assert fit.status == "converged"
    assert_allclose([fit.params["m"], fit.params["s"]], [centre, spread], rtol=1e-7)


def test_groups_are_tested_by_their_likelihood_ratio():
    x, y = counts(40)[0], np.array([counts(40, 2 + i / 2, i)[1] for i in range(3)])
    together = glm([*np.repeat(np.eye(3), 40, axis=1), np.tile(x, 3)], y.ravel())
    fall = together.deviance - sum(glm([x**0, x], each).deviance for each in y)
    found = symfit.fit_many(GROWTH, x=x, y=y, noise="poisson").test("b")
    assert_allclose(found.p, stats.chi2.sf(fall, 2), rtol=1e-6)


def test_successes():
    table = mortality()
    fit, expected = symfit.fit(LOGIT, table, noise="binomial", trials="n"), logit(table)
    assert {0, 1} <= set(table.y / table.n)
    assert_as(fit, expected)
    assert_allclose([fit.deviance, fit.aic], [expected.deviance, expected.aic], rtol=1e-9)
    as_arrays = {"x": table.x, "y": [table.y] * 2, "trials": table.n}
    assert_as(symfit.fit_many(LOGIT, noise="binomial", **as_arrays)[1], expected)
    low, high = fit.predict_intervals(4.5, weights=1000).prediction
    assert 0 < low < fit.predict_intervals(4.5).confidence.low and high < 1


def test_a_dose_of_zero_adds_nothing():
    table, model = mortality(), "1/(1 + (e/x)**h)"
    whole, rest = (symfit.fit(model, t, noise="binomial", trials="n") for t in (table, table[1:]))
    assert whole.params == pytest.approx(rest.params) and whole.stderr == pytest.approx(rest.stderr)


@pytest.mark.parametrize("middle", [0, 4])
def test_separation(middle):
    y = np.array([0, 0, 0, middle, 10, 10, 10])
    with pytest.warns(symfit.FitWarning, match="Complete separation"):
        fit = symfit.fit(LOGIT, x=np.arange(7.0), y=y, noise="binomial", trials=10)
    assert fit.status == "undetermined"


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_relative_noise(unit):
    x = np.linspace(0, 12, 40)
    y = unit * np.exp(2 - 0.7 * x) * np.random.default_rng(0).gamma(25, 1 / 25, 40)
    family = sm.families.Gamma(sm.families.links.Log())
    simple, full = glm([x**0, x], y / unit, family), glm([x**0, x, x**2], y / unit, family)
    ranked = symfit.compare([GROWTH, "exp(a + b*x + c*x**2)"], x=x, y=y, noise="relative")
    fit = ranked.results[0]
    assert_allclose(list(fit.params.values()), simple.params + [np.log(unit), 0], rtol=1e-9)
    assert_allclose(list(fit.stderr.values()), simple.bse, rtol=1e-8)
    assert_allclose(ranked.f_tests[0].f, (simple.deviance - full.deviance) / full.scale, rtol=1e-6)
    shape = 40 / fit.deviance
    likelihood = stats.gamma.logpdf(y, shape, scale=fit.predict(x) / shape).sum()
    assert_allclose(fit.aic, 6 - 2 * likelihood, rtol=1e-9)


def test_intervals_and_reports():
    x, y = counts(60)
    fit, expected = returned(poisson(GROWTH, x=x, y=y)), glm([x**0, x], y)
    z, bands = stats.norm.ppf(0.975), fit.predict_intervals(1.5)
    curve = expected.get_prediction([[1, 1.5]])
    mean, error = curve.predicted_mean[0], curve.se_mean[0]
    assert_allclose(list(fit.confidence_intervals().values()), expected.conf_int(), rtol=1e-7)
    assert_allclose(bands.confidence.high, mean + z * error, rtol=1e-7)
    assert tuple(bands.prediction) == stats.poisson.interval(0.95, mean)
    assert "counts in all they are rough; use profile()" in " ".join(str(fit).split())
    assert fit.to_dict()["deviance"] == fit.deviance

    def rise(b):
        return glm([x**0], y, offset=b * x).deviance - expected.deviance - z**2

    ends = [optimize.brentq(rise, expected.params[1], far) for far in (-2, 0)]
    assert_allclose(fit.profile()["b"], ends, rtol=1e-5)


def test_formulas_are_tested_by_their_likelihood_ratio():
    x, y = counts(60)
    ranked = symfit.compare([GROWTH, "exp(a + b*x + c*x**2)"], x=x, y=y, noise="poisson")
    fall = glm([x**0, x], y).deviance - glm([x**0, x, x**2], y).deviance
    assert_allclose(ranked.f_tests[0].p, stats.chi2.sf(fall, 1), rtol=1e-7)
    assert "χ²(1)" in str(ranked)


def test_shared():
    x, y = counts(40)[0], np.array([counts(40, 1.5 + i / 2, i)[1] for i in range(3)])
    fits = symfit.fit_many(GROWTH, x=x, y=y, shared="b", noise="poisson")
    expected = glm([*np.repeat(np.eye(3), 40, axis=1), np.tile(x, 3)], y.ravel())
    for i, fit in enumerate(fits):
        assert_as(fit, expected, [i, 3])
    assert_allclose(fits.deviance.sum(), expected.deviance)


def test_several_responses():
    (x, first), (_, second) = counts(40), counts(40, 3, seed=1)
    table = {"x": x, "A": first, "B": second}
    fit = poisson("A = exp(a + b*x); B = exp(c + b*x)", table)
    ones = np.repeat(np.eye(2), 40, axis=1)
    expected = glm([ones[0], np.tile(x, 2), ones[1]], np.append(first, second))
    assert_as(fit, expected)
    assert_allclose([fit.deviance, fit.aic], [expected.deviance, expected.aic])
    assert "Deviance" in fit.report(predict=[1.0])


def test_streamed(tmp_path, monkeypatch):
    x, y = counts(3000)
    pd.DataFrame({"x": x, "y": y}).to_parquet(tmp_path / "counts.parquet")
    stream_every_file(monkeypatch)
    fit = poisson(GROWTH, tmp_path / "counts.parquet")
    assert fit.rows.chunk is None
    assert_as(fit, glm([x**0, x], y))


def test_by_gradient_descent():
    x, y = counts(60)
    fit = poisson(GROWTH, x=x, y=y, method="gd", start={"a": 1, "b": 0})
    assert_allclose(list(fit.params.values()), glm([x**0, x], y).params, rtol=1e-5)


def test_through_the_emitted_module():
    fit = symfit.fit(LOGIT, mortality(), noise="binomial", trials="n")
    module, table = import_source(fit.source, "counted"), mortality(seed=1)
    assert_allclose(module.fit(table.x, table.y, trials=table.n), logit(table).params, rtol=1e-9)
    with pytest.raises(ValueError, match="Pass trials"):
        module.fit(table.x, table.y)
    with pytest.raises(ValueError, match="between 0 and the trials"):
        module.fit(table.x, table.y, trials=3)


def test_the_command(command, tmp_path):
    mortality().to_csv(path := tmp_path / "dead.csv", index=False)
    outputs = "--output", tmp_path / "out.csv", "--plot", tmp_path / "out.png"
    noise = "--noise", "binomial", "--trials", "n"
    ran = command(LOGIT, path, *noise, "--explain", "--invert", "0.5", *outputs)
    assert ran.status == 0, ran.err
    assert "S = sum(trials*2*(share*log(share/fit)" in ran.out
    written = pd.read_csv(tmp_path / "out.csv")
    assert_allclose(written.fitted + written.residual, written.y / written.n, atol=1e-12)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("3,-1,5", {"noise": "poisson"}, "line 4.*negative"),
        ("3,0,5", {"noise": "relative"}, "line 4.*not positive"),
        ("3,6,5", {"noise": "binomial", "trials": "n"}, "line 4.*more successes"),
        ("3,1,-5", {"noise": "binomial", "trials": "n"}, "line 4.*no number of trials"),
        ("0,1,5", {"noise": "poisson"}, "positive at .*line 4"),
        ("3,1,5", {"noise": "binomial"}, "trials= go together"),
        ("3,1,5", {"trials": "n"}, "trials= go together"),
        ("3,1,5", {"noise": "gauss"}, "one of poisson, binomial, relative"),
        ("3,1,5", {"noise": "poisson", "sigma": "n"}, "does not work with sigma="),
        ("3,1,5", {"noise": "poisson", "weights": "n"}, "does not work with weights="),
        ("3,1,5", {"noise": "relative", "robust": "huber"}, "robust= would replace it"),
        ("3,1,5", {"noise": "relative", "weights": "1/fit"}, "also weighs the rows"),
        ("3,1,5", {"noise": "poisson", "sigma_x": "n"}, "do not work with noise="),
    ],
)
def test_refusals(row, options, message, tmp_path):
    (path := tmp_path / "rows.csv").write_text(f"x,y,n\n1,1,5\n2,2,5\n{row}\n4,3,5\n")
    with pytest.raises(SymfitError, match=message):
        symfit.fit("a*x", path, **options)


def test_a_wrong_row_counts_only_if_it_is_kept():
    x, y = np.arange(1.0, 6), np.array([[1, 2, 4, 3, 6], [1, 2, 4, 3, -1]])
    with pytest.raises(SymfitError, match=r"\[1, 4\] is negative"):
        symfit.fit_many("a*x", x=x, y=y, noise="poisson")
    assert_allclose(symfit.fit_many("a*x", x=x, y=y, noise="poisson", where="x < 5").params["a"], 1)
    assert_allclose(poisson("a*x", x=x, y=y[1], where="y >= 0").params["a"], 1)
    with pytest.raises(SymfitError, match="left side must be its bare name"):
        poisson("log(y) = a*x", x=x, y=y[0])
