"""The recipe for a new kind of noise: one `Noise`, here Poisson's, serves every kind of fit."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from table_helpers import returned, stream_every_file

import symfit
from symfit.codegen.module import import_source
from symfit.formula.likelihood import Likelihood
from symfit.noise import Noise

POISSON = Noise(
    "of counts, whose variance is their mean",
    is_known=True,
    likelihood=Likelihood(variance="fit", deviance="2*(where(y > 0, y*log(y/fit), 0) - (y - fit))"),
)
GROWTH = "exp(a + b*x)"


@pytest.fixture(autouse=True)
def poisson(monkeypatch):
    monkeypatch.setattr(symfit.noise, "EQUAL", POISSON)


def counts(size, a=2.0, seed=0):
    """Of which many are zero."""
    x = np.linspace(0, 5, size)
    return x, np.random.default_rng(seed).poisson(np.exp(a - 0.7 * x)).astype(float)


def glm(design, y, link=None, **options):
    model = sm.GLM(y, np.column_stack(design), sm.families.Poisson(link), **options)
    return model.fit(tol=0, tol_criterion="params", atol=1e-13, maxiter=60)


def assert_as(fit, expected, places=slice(None)):
    assert fit.status == "converged"
    errors = expected.bse[places]
    assert_allclose((list(fit.params.values()) - expected.params[places]) / errors, 0, atol=1e-5)
    assert_allclose(list(fit.stderr.values()), errors, rtol=1e-4)


@pytest.mark.parametrize("start", [None, {"a": 0, "b": 0}])
@pytest.mark.parametrize("size", [60, 5000, 300_000])
def test_alone(size, start):
    x, y = counts(size)
    fit, expected = symfit.fit(GROWTH, x=x, y=y, start=start), glm([x**0, x], y)
    assert_as(fit, expected)
    assert_allclose(fit.outcome.objective, expected.deviance, rtol=1e-9)
    assert_allclose(fit.sse, expected.pearson_chi2, rtol=1e-5)
    assert fit.rows.whole().size == size


@pytest.mark.filterwarnings("ignore:The Identity link")
def test_a_model_that_is_linear_in_its_parameters():
    x = np.linspace(0, 5, 80)
    y = np.random.default_rng(1).poisson(4 + 9 * x).astype(float)
    assert_as(symfit.fit("m*x + b", x=x, y=y), glm([x, x**0], y, sm.families.links.Identity()))


def test_intervals_and_reports():
    x, y = counts(60)
    fit, expected = returned(symfit.fit(GROWTH, x=x, y=y)), glm([x**0, x], y)
    z, bands = stats.norm.ppf(0.975), fit.predict_intervals(1.5)
    curve = expected.get_prediction([[1, 1.5]])
    mean, error = curve.predicted_mean[0], curve.se_mean[0]
    assert_allclose(list(fit.confidence_intervals().values()), expected.conf_int(), rtol=1e-7)
    assert_allclose(bands.confidence.high, mean + z * error, rtol=1e-7)
    assert_allclose(bands.prediction.high, mean + z * np.sqrt(error**2 + mean), rtol=1e-7)
    assert "variance is their mean" in " ".join(str(fit).split())

    def rise(b):
        return glm([x**0], y, offset=b * x).deviance - expected.deviance - z**2

    ends = [optimize.brentq(rise, expected.params[1], far) for far in (-2, 0)]
    assert_allclose(fit.profile()["b"], ends, rtol=1e-5)


def test_formulas_are_ranked_by_their_likelihood():
    x, y = counts(60)
    simple, full = symfit.compare([GROWTH, "exp(a + b*x + c*x**2)"], x=x, y=y).results
    gain = glm([x**0, x], y).aic - glm([x**0, x, x**2], y).aic
    assert_allclose(simple.aic - full.aic, gain, rtol=1e-7)


@pytest.mark.parametrize("count", [3, 200])
def test_in_a_batch(count):
    x, y = counts(40)[0], np.array([counts(40, 2 + i / count, i)[1] for i in range(count)])
    fits = symfit.fit_many(GROWTH, x=x, y=y)
    assert set(fits.status) == {"converged"}
    for i in range(0, count, count // 3):
        assert_as(fits[i], glm([x**0, x], y[i]))


def test_shared():
    x, y = counts(40)[0], np.array([counts(40, 1.5 + i / 2, i)[1] for i in range(3)])
    fits = symfit.fit_many(GROWTH, x=x, y=y, shared="b")
    expected = glm([*np.repeat(np.eye(3), 40, axis=1), np.tile(x, 3)], y.ravel())
    for i, fit in enumerate(fits):
        assert_as(fit, expected, [i, 3])


def test_streamed(tmp_path, monkeypatch):
    x, y = counts(3000)
    pd.DataFrame({"x": x, "y": y}).to_parquet(tmp_path / "counts.parquet")
    stream_every_file(monkeypatch)
    fit = symfit.fit(GROWTH, tmp_path / "counts.parquet")
    assert fit.rows.chunk is None
    assert_as(fit, glm([x**0, x], y))


def test_by_gradient_descent():
    x, y = counts(60)
    assert_as(symfit.fit(GROWTH, x=x, y=y, method="gd", start={"a": 1, "b": 0}), glm([x**0, x], y))


def test_through_the_emitted_module():
    x, y = counts(60)
    module = import_source(symfit.fit(GROWTH, x=x, y=y).source, "counted")
    x, y = counts(90, 3.0, seed=1)
    expected = glm([x**0, x], y)
    assert_allclose(module.fit(x, y), expected.params, rtol=1e-10)
    assert_allclose(module.loss(expected.params, x, y), expected.deviance, rtol=1e-12)
