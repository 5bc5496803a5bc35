"""The notes on a wrong noise model come when it is wrong, and hardly ever otherwise."""

import numpy as np
import pytest
from scipy import stats

import symfit
from symfit.distributions import chi_square_tails, f_tail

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


def test_the_remedy_for_a_growing_spread_suits_the_response():
    y = MEAN * np.random.default_rng(0).gamma(100, 0.01, len(X))
    assert "relative" in notes(y)
    assert "poisson" in notes(y.round()) and "relative" not in notes(y.round())
    assert "Try a formula of fit in weights=" in notes(y - y.min() - 0.01)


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


@pytest.mark.parametrize("dof", [0.6, 1, 2.5, 9, 57, 2047, 1e6])
def test_the_tails_are_scipys(dof):
    for ratio in (0, 1e-9, 0.02, 0.5, 0.9, 0.998, 1, 1.003, 1.1, 2, 11, 300, 1e12, np.inf):
        expected = stats.chi2.cdf(ratio * dof, dof), stats.chi2.sf(ratio * dof, dof)
        assert chi_square_tails(ratio, dof) == pytest.approx(expected, rel=1e-7, abs=1e-290)
        for top in (0.6, 1, 13, 1000):
            f = stats.f(top, dof)  # whose upper tail loses digits near 1, in older versions
            expected = f.sf(ratio) if ratio > 1e-6 else 1 - f.cdf(ratio)
            assert f_tail(ratio, top, dof) == pytest.approx(expected, rel=1e-7, abs=1e-250)


def test_a_batch_says_in_how_many_groups(tmp_path):
    y = MEAN * np.random.default_rng(0).gamma(100, 0.01, (40, len(X)))
    y[::4] = np.random.default_rng(1).normal(MEAN, 2, (10, len(X)))
    fits = symfit.fit_many(MODEL, x=X, y=y)
    count = sum("grows with" in " ".join(fit.notes) for fit in fits)
    line = f"In {count} of 40 groups the spread of the residuals grows"
    assert 20 < count <= 30 and line in str(fits) and line in fits.to_dict()["notes"][0]
    fits.save(tmp_path / "fits.json")
    assert symfit.load(tmp_path / "fits.json").notes == fits.notes
    large = symfit.fit_many(MODEL, x=X, y=np.tile(y, (10, 1)))
    assert "of 50 sampled groups" in large.notes[0]


def test_a_shared_fit_has_one_chi_square():
    y = np.random.default_rng(0).normal(MEAN, 2, (5, len(X)))
    (note,) = symfit.fit_many(MODEL, x=X, y=y, sigma=1.0, shared="k").notes
    assert note.startswith("The chi-square is far too large")


@pytest.mark.parametrize("groups", [3, 12])
def test_sound_batches_seldom_get_one(groups):
    batches = np.random.default_rng(2).normal(MEAN, 2, (100, groups, len(X)))
    start = {"a": 100, "k": 3, "c": 4}
    found = [symfit.fit_many(MODEL, x=X, y=y, sigma=2.0, start=start).notes for y in batches]
    assert sum(map(bool, found)) <= 1
