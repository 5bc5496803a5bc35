"""Several responses, each with its own noise level, against SciPy on the same likelihood."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import symfit
from symfit import SymfitError

CHAIN = "A = A0*exp(-k*t); B = f*(A0 - A)"
TIMES = np.linspace(0, 5, 25)


def curves(p, t=TIMES):
    first = p[0] * np.exp(-p[1] * t)
    return first, p[2] * (p[0] - first)


def table(seed=0, start=10.0, t=TIMES):
    rng, (first, second) = np.random.default_rng(seed), curves([start, 0.7, 3], t)
    return pd.DataFrame({"t": t, "A": rng.normal(first, 0.4), "B": rng.normal(second, 0.05)})


def misses(p, data):
    return [(data[n] - curve).dropna().to_numpy() for n, curve in zip("AB", curves(p, data.t))]


def by_scipy(residuals, start, sizes=None):
    """Least squares at these noise levels; or at those that it leaves, until they settle."""
    levels = sizes or [1.0, 1.0]
    for _ in range(1 if sizes else 60):

        def scaled(p, levels=levels):
            return np.concatenate([each / size for each, size in zip(residuals(p), levels)])

        found = optimize.least_squares(scaled, start, "3-point", xtol=1e-15, ftol=1e-15, gtol=1e-15)
        start, levels = found.x, [np.sqrt(np.mean(each**2)) for each in residuals(found.x)]
    variance = 2 * found.cost / (len(found.fun) - len(start))
    return found.x, np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac))), np.sqrt(variance)


def assert_as(fit, params, errors):
    assert fit.status == "converged"
    assert_allclose((list(fit.params.values()) - params) / errors, 0, atol=1e-5)
    assert_allclose(list(fit.stderr.values()), errors, rtol=1e-5)


@pytest.mark.parametrize("rows", [25, 5000, 200_000])
def test_the_sum_of_n_log_sse_is_least(rows):
    data = table(t=np.linspace(0, 5, rows))
    data.loc[[3, 7], "A"] = data.loc[[7, 11, 12], "B"] = np.nan
    fit = symfit.fit(CHAIN, data)
    best, errors = np.array(list(fit.params.values())), np.array(list(fit.stderr.values()))

    def criterion(moves):
        return sum(len(r) * np.log(np.mean(r**2)) for r in misses(best + moves * errors, data))

    slopes = [(criterion(1e-3 * move) - criterion(-1e-3 * move)) / 2e-3 for move in np.eye(3)]
    assert_allclose(slopes, 0, atol=2e-3)
    assert (fit.status, fit.n) == ("converged", 2 * rows - 5)
    assert_allclose(fit.sse, sum((r**2).sum() for r in misses(best, data)), rtol=1e-9)


def test_errors():
    data = table()
    params, errors, scale = by_scipy(lambda p: misses(p, data), [10, 1, 3])
    assert_as(symfit.fit(CHAIN, data), params, errors * scale)


def test_pooled():
    data = table()
    params, errors, scale = by_scipy(lambda p: misses(p, data), [10, 1, 3], [1.0, 1.0])
    assert_as(symfit.fit(CHAIN, data, pooled=True), params, errors * scale)


@pytest.mark.parametrize("unit", [1e-12, 3.7, 1e14])
@pytest.mark.parametrize("robust", [None, "huber"])
def test_rescaling_one_column_changes_no_other_parameter(unit, robust):
    data = table()
    fit, other = (symfit.fit(CHAIN, d, robust=robust) for d in (data, data.assign(B=data.B * unit)))
    units = np.array([1, 1, unit])
    assert_as(other, fit.outcome.params * units, fit.outcome.stderr * units)


def test_an_outlier_is_judged_by_its_own_responses_noise():
    data = table()
    clean = symfit.fit(CHAIN, data)
    data.loc[10, "B"] += 0.8  # ordinary for A, and sixteen deviations for B
    fit = symfit.fit(CHAIN, data, robust="cauchy")
    assert abs(fit.params["k"] - clean.params["k"]) < clean.stderr["k"] / 2
    assert fit.stderr["k"] < 1.3 * clean.stderr["k"]


def test_sigmas_by_response(command, tmp_path):
    data = table().assign(sA=np.linspace(0.3, 0.5, 25), sB=0.05)
    params, errors, _ = by_scipy(lambda p: misses(p, data), [10, 1, 3], [data.sA.to_numpy(), 0.05])
    for sigma in ({"A": "sA", "B": "sB"}, {"A": data.sA.to_numpy(), "B": 0.05}):
        assert_as(symfit.fit(CHAIN, data, sigma=sigma), params, errors)
    data.to_csv(tmp_path / "chain.csv", index=False)
    ran = command(CHAIN, tmp_path / "chain.csv", "--sigma", "A=sA", "--sigma", "B=0.05", "--json")
    assert_allclose(list(ran.record["params"].values()), params, rtol=1e-7)
    with pytest.raises(SymfitError, match="no errors for B"):
        symfit.fit(CHAIN, data, sigma={"A": "sA"})
    with pytest.raises(SymfitError, match="names 'C', but the responses are A, B"):
        symfit.fit(CHAIN, data, weights={"C": "sA"})


def test_weights_of_one_response():
    data = table().assign(w=np.linspace(1, 9, 25))

    def weighted(p):
        first, second = misses(p, data)
        return [first * np.sqrt(data.w.to_numpy()), second]

    params, errors, scale = by_scipy(weighted, [10, 1, 3])
    assert_as(symfit.fit(CHAIN, data, weights={"A": "w"}), params, errors * scale)


def test_a_transformed_response_beside_a_plain_one():
    data = table(t=TIMES / 3)
    fit = symfit.fit("left = A0*exp(-k*t); log(A) = log(left); B = f*(A0 - left)", data)

    def residuals(p):
        first, second = curves(p, data.t)
        return [np.log(data.A / first).to_numpy(), (data.B - second).to_numpy()]

    params, errors, scale = by_scipy(residuals, [10, 1, 3])
    assert_as(fit, params, errors * scale)


def test_a_response_without_noise_is_met_exactly():
    data = table().assign(B=curves([10, 0.7, 3])[1])
    fit = symfit.fit(CHAIN, data)
    shape = np.exp(-0.7 * TIMES)
    assert fit.status == "converged"
    assert_allclose(fit.params["k"], 0.7, rtol=1e-10)
    assert_allclose(fit.params["A0"], shape @ data.A / (shape @ shape), rtol=1e-6)


def test_too_few_observations_to_show_the_noise():
    data = table()
    data.loc[3:, "B"] = np.nan
    with pytest.raises(SymfitError, match=r"B has no more observations.*pooled=True.*sigma="):
        symfit.fit(CHAIN, data)
    assert symfit.fit(CHAIN, data, pooled=True).status == "converged"
    with pytest.warns(symfit.FitWarning, match="1 of 2 .* failed"):
        fits = symfit.fit_many(CHAIN, pd.concat([table().assign(g=0), data.assign(g=1)]), by="g")
    assert fits.status.tolist() == ["converged", "failed"]


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_shared_parameters_with_one_level_for_each_response(unit):
    tables = [table(seed, start) for seed, start in enumerate((6, 10, 15))]

    def residuals(p):
        each = [misses([p[2 + g], p[0], p[1]], data) for g, data in enumerate(tables)]
        return [np.concatenate(parts) for parts in zip(*each)]

    params, errors, scale = by_scipy(residuals, [1, 3, 6, 10, 15])
    data = pd.concat(each.assign(g=g, B=each.B * unit) for g, each in enumerate(tables))
    for g, fit in enumerate(symfit.fit_many(CHAIN, data, by="g", shared="k,f")):
        places, units = [2 + g, 0, 1], np.array([1, 1, unit])
        assert_as(fit, params[places] * units, errors[places] * scale * units)


def test_arrays_by_name():
    tables, model = [table(seed) for seed in range(3)], CHAIN.replace("*t", "*x")
    arrays = {name: np.array([each[name] for each in tables]) for name in "AB"}
    arrays["A"][1, 4] = tables[1].loc[4, "A"] = np.nan
    fits = symfit.fit_many(model, x=TIMES, y=arrays, weights={"B": 1 + TIMES})
    for i, each in enumerate(tables):
        alone = symfit.fit(model, x=TIMES, y=each[["A", "B"]], weights={"B": 1 + TIMES})
        assert_as(fits[i], alone.outcome.params, alone.outcome.stderr)


def test_a_bad_cell_is_located_in_its_own_column(command, tmp_path):
    (tmp_path / "bad.csv").write_text("t,A,B\n0,1,2\n1,2,inf\n2,3,4\n3,4,5\n4,4,4\n")
    ran = command(CHAIN, tmp_path / "bad.csv")
    assert ran.status == 2 and "line 3, column 'B'" in ran.err
