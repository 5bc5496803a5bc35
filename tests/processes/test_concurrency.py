"""Fits from several caller threads, and in forked workers."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fit_helpers import CUBIC, DECAY, decay

import symfit

X = np.linspace(0, 5, 40)


def some_work(seed):
    """Small, large, batch and joint fits in turn, with numbers that tell them apart."""
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 5, 120_000) if seed % 5 == 1 else X
    if seed % 5 < 3:
        y = rng.normal(decay(x, 5 + seed, 0.9, 1), 0.1)
        fit = symfit.fit(CUBIC if seed % 5 == 2 else DECAY, x=x, y=y)
        return [*fit.params.values(), *fit.predict_intervals(2).prediction]
    curves = rng.normal(decay(x, rng.uniform(3, 8, (500, 1)), 0.9, 1), 0.1)
    fits = symfit.fit_many(DECAY, x=x, y=curves, shared=["k"] if seed % 5 == 4 else [])
    return fits.params["a"].tolist()


def test_caller_threads_get_what_one_thread_gets():
    expected = list(map(some_work, range(20)))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(some_work, range(20))) == expected


def test_the_number_of_threads_changes_no_bit():
    x = np.linspace(0, 5, 200_000)
    y = np.random.default_rng(0).normal(decay(x, 5, 0.9, 1), 0.1)
    one, three = (symfit.fit(DECAY, x=x, y=y, threads=count) for count in (1, 3))
    assert (one.params, one.stderr) == (three.params, three.stderr)


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_workers_forked_after_threaded_fits():
    expected = list(map(some_work, range(10)))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(some_work, range(10)).get(600) == expected


def small_fit(seed):
    return symfit.fit(DECAY, x=X, y=np.random.default_rng(seed).normal(decay(X, 5, 0.9, 1), 0.1))


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_result_comes_back_from_a_worker_whole():
    expected = small_fit(1).to_dict(predict=[2], profile=True)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        fit = pool.apply_async(small_fit, [1]).get(600)
    assert fit.to_dict(predict=[2], profile=True) == expected
