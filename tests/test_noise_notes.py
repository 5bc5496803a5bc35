"""The notes on a wrong noise model come when it is wrong, and hardly ever otherwise."""

import numpy as np
import pytest
from scipy import stats

import symfit

MODEL, X = "a*exp(-x/k) + c", np.linspace(0, 15, 15).repeat(4)
MEAN = 100 * np.exp(-X / 3) + 4


def notes(y, model=MODEL, **options):
    return " ".join(symfit.fit(model, x=X, y=y, **options).notes)


@pytest.mark.parametrize(("sigma", "word"), [(1.2, "large"), (4.0, "small")])
def test_a_chi_square(sigma, word):
    fit = symfit.fit(MODEL, x=X, y=np.random.default_rng(0).normal(MEAN, 2), sigma=sigma)
    p = min(stats.chi2.sf(fit.sse, 57), stats.chi2.cdf(fit.sse, 57))
    assert f"far too {word}" in fit.notes[0] and f"p = {p:.2g}" in fit.notes[0]


def test_dispersed_counts():
    rng = np.random.default_rng(0)
    assert "overdispersed" in notes(3 * rng.poisson(MEAN / 3), noise="poisson")
    assert "underdispersed" in notes(np.rint(MEAN), noise="poisson")
    assert "not whole" in notes(rng.poisson(MEAN) * 1.01, noise="poisson")
    litters = rng.binomial(50, rng.beta(MEAN / 20, 10 - MEAN / 20))
    assert "overdispersed" in notes(litters, noise="binomial", trials=50)


def test_a_growing_spread():
    y = MEAN * np.random.default_rng(0).gamma(100, 0.01, len(X))
    assert "grows with the fitted value" in notes(y) and not notes(y, noise="relative")


def test_lack_of_fit():
    y = np.random.default_rng(0).normal(MEAN, 1)
    fit, groups = symfit.fit("a*exp(-x/k)", x=X, y=y), y.reshape(15, 4)
    pure = np.sum((groups.T - groups.mean(axis=1)) ** 2)
    assert f"F(13, 45) = {(fit.sse - pure) / 13 / (pure / 45):.3g}" in " ".join(fit.notes)


SOUND = {
    "equal": (lambda rng, size: rng.normal(MEAN, 2, size), {}),
    "known": (lambda rng, size: rng.normal(MEAN, 2, size), {"sigma": 2.0}),
    "few counts": (lambda rng, size: rng.poisson(MEAN / 10, size), {"noise": "poisson"}),
    "few trials": (
        lambda rng, size: rng.binomial(6, MEAN / 130, size),
        {"noise": "binomial", "trials": 6},
    ),
    "relative": (lambda rng, size: rng.gamma(25, MEAN / 25, size), {"noise": "relative"}),
}


@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
@pytest.mark.parametrize("kind", SOUND)
def test_sound_data_seldom_get_one(kind):
    draw, options = SOUND[kind]
    fits = symfit.fit_many(MODEL, x=X, y=draw(np.random.default_rng(1), (600, len(X))), **options)
    assert sum(bool(fit.notes) for fit in fits) <= 6
