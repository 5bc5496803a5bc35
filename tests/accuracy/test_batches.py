"""Each curve of a batch, against SciPy and against exact arithmetic."""

import numpy as np
import pandas as pd
import pytest
from exact_helpers import exact_fit, powers
from fit_helpers import CUBIC, DECAY, GAUSSIAN, decay, gaussian
from numpy.testing import assert_allclose
from peer_helpers import assert_as_peer, fit_by_scipy

import symfit

COUNT = 80  # enough for curves to borrow each other's start values
CHECKED = range(0, COUNT, 9)
MODELS = {
    DECAY: (decay, [2, 0.5, 0.5], [8, 2, 2]),
    GAUSSIAN: (gaussian, [2, 1, 0.3, 0.5], [8, 4, 0.6, 2]),
}


@pytest.mark.parametrize("has_start", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_curves_on_one_x(model, has_start):
    (curve, low, high), rng, x = MODELS[model], np.random.default_rng(0), np.linspace(0, 5, 40)
    truths = rng.uniform(low, high, (COUNT, len(low)))
    curves = rng.normal(curve(x, *truths.T[:, :, None]), 0.05)
    start = dict(zip(symfit.Model(model).parameters, 1.05 * truths.T)) if has_start else None
    fits = symfit.fit_many(model, x=x, y=curves, start=start)
    for i in CHECKED:
        assert_as_peer(fits[i], *fit_by_scipy(lambda p, i=i: curve(x, *p) - curves[i], truths[i]))


def test_groups_of_a_shuffled_table_with_their_own_x_and_sigmas():
    rng = np.random.default_rng(1)
    group = rng.integers(0, COUNT, 30 * COUNT)
    truths = rng.uniform(*MODELS[DECAY][1:], (COUNT, 3))
    x, sigma = rng.uniform(0, 5, len(group)), rng.uniform(0.02, 0.06, len(group))
    y = rng.normal(decay(x, *truths[group].T), sigma)
    table = pd.DataFrame({"g": group, "x": x, "y": y, "s": sigma})
    fits = symfit.fit_many(DECAY, table, by="g", sigma="s")
    for i in CHECKED:

        def misses(p, own=group == i):
            return (decay(x[own], *p) - y[own]) / sigma[own]

        peer = fit_by_scipy(misses, truths[i], is_rescaled=False)
        assert_as_peer(fits[fits.groups.index(i)], *peer)


@pytest.mark.parametrize("origin", [0, 2000, 1.7e9])
def test_cubics_on_one_x(origin):
    rng, steps = np.random.default_rng(2), np.arange(30.0)
    curves = rng.normal(rng.normal(size=(COUNT, 4)) @ np.vander(steps / 10, 4).T, 0.1)
    fits = symfit.fit_many(CUBIC, x=origin + steps, y=curves)
    for i in CHECKED:
        exact = exact_fit(powers(origin + steps, 3)[::-1], curves[i])
        assert_as_peer(fits[i], exact.params, exact.stderr, share=1e-9)
        assert_allclose(fits.sse[i], exact.sse, rtol=1e-10)
