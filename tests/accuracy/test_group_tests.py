"""Tests between groups, against statsmodels and SciPy."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats
from statsmodels.stats.oneway import anova_oneway

import symfit
from symfit import SymfitError
from symfit.data.rows import spilled

LINE, DECAY = "m*x+b", "a*exp(-k*x)+c"


def lines(noises=(1, 1, 1), sizes=(9, 12, 15), seed=1):
    rng, frames = np.random.default_rng(seed), []
    for i, (noise, size) in enumerate(zip(noises, sizes)):
        x = np.linspace(i, 10, size)
        y = (2 + 0.15 * i) * x + i + rng.normal(0, noise, size)
        frames.append(pd.DataFrame({"g": "ABCD"[i], "x": x, "y": y, "s": rng.uniform(1, 2, size)}))
    return pd.concat(frames, ignore_index=True)


def decays(seed=2):
    rng, x = np.random.default_rng(seed), np.linspace(0, 5, 14)
    curves = [(5 + i) * np.exp(-k * x) + 1 for i, k in enumerate((1, 1.1, 0.95))]
    y = np.ravel(curves) + rng.normal(0, 0.1, 42)
    return pd.DataFrame({"g": np.repeat([*"ABC"], 14), "x": np.tile(x, 3), "y": y})


@pytest.mark.parametrize("origin", [0, 1.7e9])
@pytest.mark.parametrize("weights", [None, "s"])
def test_slopes_are_tested_as_in_an_analysis_of_covariance(weights, origin):
    frame = lines()
    test = symfit.fit_many(LINE, frame.assign(x=frame.x + origin), by="g", weights=weights).test(
        "m"
    )
    full, null = (
        smf.wls(f, frame, weights=frame.get(weights, 1.0)).fit() for f in ("y~g*x", "y~g+x")
    )
    assert (test.f, test.p, test.df[0]) == pytest.approx(full.compare_f_test(null), rel=1e-6)
    assert test.df[1] == full.df_resid and not test.is_weighted and test.chi2 is None
    assert test.shared == pytest.approx(null.params["x"], rel=1e-6) and test.first == "A"
    for group, value, error, interval in test.differences:
        term = f"g[T.{group}]:x"
        expected = full.params[term], full.bse[term], *full.conf_int().loc[term]
        assert (value, error, *interval) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("shared", [["m"], ["m", "b"]])
def test_other_parameters_stay_shared_and_their_errors_cancel(shared):
    frame = lines()
    test = symfit.fit_many(LINE, frame, by="g", shared=shared).test("b", level=0.9)
    full, null = (smf.ols(f, frame).fit() for f in ("y~g+x", "y~x"))
    assert (test.f, test.p) == pytest.approx(full.compare_f_test(null)[:2], rel=1e-8, abs=0)
    for group, _, _, interval in test.differences:
        assert interval == pytest.approx(tuple(full.conf_int(0.1).loc[f"g[T.{group}]"]), rel=1e-8)


def test_known_errors_give_chi_square():
    frame = lines(noises=(1, 1, 9))
    test = symfit.fit_many(LINE, frame, by="g", sigma="s").test("m")
    full, null = (smf.wls(f, frame, weights=frame.s**-2).fit() for f in ("y~g*x", "y~g+x"))
    assert test.chi2 == pytest.approx(null.ssr - full.ssr) and not test.is_weighted
    assert test.p == pytest.approx(stats.chi2.sf(null.ssr - full.ssr, 2))
    error = np.sqrt(full.normalized_cov_params.loc["g[T.B]:x", "g[T.B]:x"])
    value, _, (_, high) = test.differences[0][1:]
    assert high - value == pytest.approx(stats.norm.ppf(0.975) * error)


def test_unequal_noise_gives_welchs_test():
    frame = lines(noises=(30, 3, 1))
    test = symfit.fit_many("b", frame, by="g", y="y").test("b")
    groups = [own.y for _, own in frame.groupby("g")]
    peer = anova_oneway(groups, use_var="unequal")
    assert test.is_weighted
    assert (test.f, test.p, *test.df) == pytest.approx((peer.statistic, peer.pvalue, *peer.df))
    pair = stats.ttest_ind(groups[1], groups[0], equal_var=False)
    assert test.differences[0].interval == pytest.approx(pair.confidence_interval())


def test_a_small_noisy_group_does_not_pass_for_a_difference():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 30)
    noise = np.array([np.where(np.arange(30) % 5, np.nan, 6), np.ones(30)])
    curves = (x + noise * rng.normal(size=(2, 30)) for _ in range(200))
    rejected = [symfit.fit_many(LINE, x=x, y=y).test("m").p < 0.05 for y in curves]
    assert np.mean(rejected) < 0.1  # pooled, it is near a half


@pytest.mark.parametrize("noise", ["poisson", "binomial", "relative", "1/fit"])
def test_a_likelihood_is_tested_by_its_deviance(noise):
    rng, frame = np.random.default_rng(3), lines().assign(n=60)
    frame["y"] = rng.binomial(60, 1 / (1 + np.exp(2 - frame.x / 5 - (frame.g == "B") / 3)))
    model, options, family, response = "exp(m*x+b)", {"noise": noise}, sm.families.Poisson(), "y"
    if noise == "binomial":
        model, options["trials"] = "1/(1+exp(-m*x-b))", "n"
        family, response = sm.families.Binomial(), "y+I(n-y)"
    elif noise == "relative":
        family = sm.families.Gamma(sm.families.links.Log())
    full, null = (smf.glm(response + f, frame, family=family).fit() for f in ("~g*x", "~g+x"))
    if noise == "1/fit":  # as with the weights at which the separate fits ended
        options = {"weights": noise}
        held = symfit.fit_many(model, frame.assign(w=1 / full.mu), by="g", y="y", weights="w")
        expected = held.test("m").p
    elif noise == "relative":
        expected = stats.f.sf((null.deviance - full.deviance) / 2 / full.scale, 2, full.df_resid)
    else:
        expected = stats.chi2.sf(null.deviance - full.deviance, 2)
    fits = symfit.fit_many(model, frame, by="g", y="y", **options)
    assert fits.test("m").p == pytest.approx(expected, rel=1e-4)
    shared = symfit.fit_many(model, frame, by="g", y="y", shared="m", **options)
    for name, ends in shared.profile().items():  # which is all but straight here
        reach = shared[0].quantile(0.95) * shared.stderr[name]
        assert (ends.high - ends.low) / 2 == pytest.approx(reach, rel=0.1)


def least_squares(frame, rates):
    group = frame.g.astype("category").cat.codes.to_numpy()

    def misses(p):
        return p[group] * np.exp(-p[6 + group % rates] * frame.x) + p[3 + group] - frame.y

    return 2 * optimize.least_squares(misses, np.ones(6 + rates), ftol=1e-14, xtol=1e-14).cost


@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
@pytest.mark.parametrize("form", ["frame", "dask", "spilled"])
def test_a_rate_is_tested_without_the_groups_that_did_not_converge(form, tmp_path, monkeypatch):
    frame = decays()
    full, null = least_squares(frame, 3), least_squares(frame, 1)
    broken = [pd.DataFrame({"g": g, "x": np.arange(n), "y": 1.0}) for g, n in (("0", 2), ("BB", 8))]
    data = pd.concat([frame, *broken]).sort_values("g", kind="stable", ignore_index=True)
    if form == "dask":
        data = dd.from_pandas(data, npartitions=4)
    elif form == "spilled":
        monkeypatch.setattr(spilled, "PART_BYTES", 200)
        monkeypatch.setattr("symfit.api.pipeline.table_groups", spilled.SpilledGroups)
    test = symfit.fit_many(DECAY, data, by="g").test("k")
    assert sorted(test.left_out) == ["0", "BB"] and test.df == (2, 33)
    assert test.f == pytest.approx((null - full) / 2 / (full / 33), rel=1e-6)


def test_a_system_is_tested_and_profiled_as_its_closed_form_is():
    models = "dy/dx = -k*(y - c); y(0) = a + c", DECAY
    ours, closed = (symfit.fit_many(model, decays(), by="g", shared="c") for model in models)
    assert ours.test("k").f == pytest.approx(closed.test("k").f, rel=1e-4)
    assert np.ravel(ours.profile()["k"]) == pytest.approx(np.ravel(closed.profile()["k"]), rel=1e-4)


def test_lines_with_errors_in_x_are_tested_by_their_distances():
    frame = lines()

    def chi2(slopes):
        group = frame.g.astype("category").cat.codes.to_numpy()

        def misses(p):
            slope = p[3 + group % slopes]
            return (slope * frame.x + p[group] - frame.y) / np.hypot(1, 0.3 * slope)

        return 2 * optimize.least_squares(misses, np.ones(3 + slopes), ftol=1e-14).cost

    test = symfit.fit_many(LINE, frame, by="g", sigma=1.0, sigma_x=0.3).test("m")
    assert test.chi2 == pytest.approx(chi2(1) - chi2(3), rel=1e-6)


def test_circles_of_unequal_noise_are_weighted():
    rng, angle = np.random.default_rng(0), np.tile(np.linspace(0, 6, 30), 2)
    radius = np.repeat([2, 2.05], 30) + np.repeat([0.01, 0.1], 30) * rng.normal(size=60)
    data = {"g": np.repeat([1, 2], 30), "x": radius * np.cos(angle), "y": radius * np.sin(angle)}
    circle = "0 = (x-a)**2 + (y-b)**2 - r**2"
    test = symfit.fit_many(circle, data, by="g", fix={"a": 0, "b": 0}).test("r")
    peer = stats.ttest_ind(radius[:30], radius[30:], equal_var=False)
    assert test.is_weighted and test.p == pytest.approx(peer.pvalue, rel=1e-4)


def test_several_responses_are_tested_whatever_their_units():
    frame = lines().assign(z=lambda f: lines(seed=7).y)
    model, found = "y = m*x + b; z = m*x*u + c", []
    for unit in (1.0, 1e4):
        data = frame.assign(z=frame.z * unit)
        found.append(symfit.fit_many(model, data, by="g", fix={"u": unit}).test("m"))
    assert found[0].f == pytest.approx(found[1].f, rel=1e-5) and found[0].df == (2, 63)
    long = frame.melt(["g", "x"], ["y", "z"], "r", "v")
    full, null = (smf.ols(f, long).fit() for f in ("v~g*r+g:x", "v~g*r+x"))
    assert found[0].f == pytest.approx(
        full.compare_f_test(null)[0], rel=0.1
    )  # the levels are alike


@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
def test_exact_curves_differ_or_do_not():
    x = np.arange(6.0)
    assert symfit.fit_many(LINE, x=x, y=[2 * x, 2 * x + 0.1]).test("m").p == 1
    assert symfit.fit_many(LINE, x=x, y=[2 * x, 3 * x]).test("m").p < 1e-12


@pytest.mark.parametrize(
    ("options", "name", "message"),
    [
        ({"robust": "huber"}, "m", "Leave out robust="),
        ({"fix": {"m": 2}}, "m", "is fixed"),
        ({}, "q", "parameters are m, b"),
        ({"where": "g == 'A'"}, "m", "two groups"),
    ],
)
def test_what_cannot_be_tested_is_refused(options, name, message):
    with pytest.raises(SymfitError, match=message):
        symfit.fit_many(LINE, lines(), by="g", **options).test(name)


def test_the_command_reports_tests(command, tmp_path):
    frame = pd.concat([lines(noises=(9, 1, 1)), pd.DataFrame({"g": ["Z"], "x": 1, "y": 1})])
    frame.to_csv(path := tmp_path / "lines.csv", index=False)
    words = LINE, path, "--by", "g", "--test", "m,b"
    out, tests = " ".join(command(*words).out.split()), command(*words, "--json").record["tests"]
    assert "weighted by its own" in out and "did not converge: Z." in out and "C - A" in out
    assert list(tests) == ["m", "b"] and tests["m"]["left_out"] == ["Z"] and tests["m"]["weighted"]
    assert tests["m"]["p"] == pytest.approx(stats.f.sf(tests["m"]["f"], *tests["m"]["df"]))
    assert "--test needs --by" in command(LINE, path, "--test", "m").err
    assert "--robust does not work with --test" in command(*words, "--robust", "huber").err
