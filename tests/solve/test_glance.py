"""A glance settles easy curves, and stands only where the whole search finds nothing better."""

import numpy as np
import pytest
from scipy.optimize import least_squares

import symfit
from benchmarks.families import FAMILIES, as_function
from symfit.solve.start.draws.tape import Tape, Unknown, step
from symfit.solve.start.sources import squares

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
PEAK = "a*exp(-(x-m)**2/(2*s**2))+c", {"a": (1, 5), "m": (1, 9), "s": (0.4, 2), "c": (0, 2)}
X = np.linspace(0.05, 10, 30)


def curves_of(family, count, noise, seed=5):
    (formula, ranges), rng = family, np.random.default_rng(seed)
    function = as_function(formula, ["x", *ranges])
    truth = np.column_stack([rng.uniform(*ends, count) for ends in ranges.values()])
    clean = function(X, *truth.T[..., None])
    curves = clean + noise * clean.std(axis=1, keepdims=True) * rng.normal(size=clean.shape)
    with np.errstate(all="ignore"):
        best = [least_squares(lambda p, y=y: function(X, *p) - y, t) for y, t in zip(curves, truth)]
    return curves, np.array([2 * each.cost for each in best])


@pytest.fixture
def verdicts(monkeypatch):
    """Whether each lone curve's glance was enough."""
    found, glance = [], squares.glance

    def watched(*given):
        best, is_sure = glance(*given)
        found.extend(is_sure)
        return best, is_sure

    monkeypatch.setattr(squares, "glance", watched)
    return found


@pytest.mark.parametrize("family", [PEAK, FAMILIES["Planck"]])
def test_easy_curves_need_only_a_glance(family, verdicts):
    curves, least = curves_of(family, 20, 0.05)
    errors = [symfit.fit(family[0], x=X, y=y).sse for y in curves]
    assert errors == pytest.approx(least, rel=1e-6)
    assert sum(verdicts) >= 18


def test_noise_and_a_missing_term_get_the_whole_search(verdicts):
    symfit.fit(PEAK[0], x=X, y=np.random.default_rng(0).normal(size=len(X)))
    symfit.fit(PEAK[0], x=X, y=3 * np.exp(-((X - 2) ** 2)) + 2.9 * np.exp(-((X - 8) ** 2)))
    assert verdicts == [False, False]


@pytest.mark.parametrize("name", ["Weibull growth", "five-parameter logistic"])
def test_a_mirror_image_that_fits_better_is_not_missed(name, monkeypatch):
    formula, (curves, _) = FAMILIES[name][0], curves_of(FAMILIES[name], 30, 0.1)
    glanced = np.array([symfit.fit(formula, x=X, y=y).sse for y in curves])
    monkeypatch.setattr(squares, "plan_for", lambda *_: None)
    searched = np.array([symfit.fit(formula, x=X, y=y).sse for y in curves])
    assert (glanced <= searched * (1 + 1e-6)).all()


@pytest.mark.parametrize("count", [2, 40, 700])
def test_batches_of_any_size_reach_their_minima(count):
    curves, least = curves_of(PEAK, min(count, 40), 0.1)
    curves, least = np.resize(curves, (count, len(X))), np.resize(least, count)
    curves[1, 5:9] = np.nan  # one of another length
    least[1] = symfit.fit(PEAK[0], x=X, y=curves[1]).sse
    fits = symfit.fit_many(PEAK[0], x=X, y=curves)
    assert fits.sse == pytest.approx(least, rel=1e-6) and (fits.params["s"] > 0).all()


def test_a_replay_gives_the_same_answer_without_unused_steps():
    calls = []

    def work(a, b):
        step(calls.append, a)
        total = a + 2 * b
        return np.where(total > 3, np.exp(total), -total)[::-1] * step(np.cumsum, b)

    inputs, arrays = (Unknown(), Unknown()), (np.arange(4.0), np.linspace(0, 1, 4))
    replayed = Tape(inputs, work(*inputs)).replay(*arrays)
    assert not calls and np.array_equal(replayed, work(*arrays))
