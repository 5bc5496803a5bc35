"""Profiles, comparisons and tables of groups."""

import datetime

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats

import symfit
from symfit.report.tables import workbook

LINE, QUADRATIC, DECAY = "m*x+b", "a*x**2+m*x+b", "a*exp(-k*x)+c"


def decays(count, noise=0.4, size=10):
    rng, x = np.random.default_rng(3), np.linspace(0, 4, size)
    y = rng.uniform(4, 6, (count, 1)) * np.exp(-x) + 1 + rng.normal(0, noise, (count, size))
    groups = np.repeat([f"g{i:02}" for i in range(count)], size)
    return pd.DataFrame({"g": groups, "x": np.tile(x, count), "y": y.ravel()})


def least(misses, start, held=None, value=None):
    def free(p):
        return misses(p if held is None else np.insert(p, held, value))

    start = start if held is None else np.delete(start, held)
    return 2 * optimize.least_squares(free, start, method="lm", ftol=1e-13, xtol=1e-13).cost


@pytest.mark.parametrize(("count", "on_dask", "error"), [(3, 0, 1e-4), (3, 1, 1e-4), (30, 0, 3e-3)])
def test_each_end_of_a_shared_profile_raises_the_error_of_all_groups_to_the_quantile(
    count, on_dask, error
):
    frame, group = decays(count), np.repeat(np.arange(count), 10)
    data = dd.from_pandas(frame, npartitions=2) if on_dask else frame
    fits = symfit.fit_many(DECAY, data, by="g", shared="k")
    order, ends, (x, y) = np.argsort(fits.groups), fits.profile(0.9), frame[["x", "y"]].T.to_numpy()
    best = np.r_[fits.params["a"][order], fits.params["c"][order], fits.params["k"][0]]

    def misses(p):
        return p[group] * np.exp(-p[-1] * x) + p[count + group] - y

    sse, dof = least(misses, best), 8 * count - 1
    for name, curve, place in (("a", 1, 1), ("c", 2, count + 2), ("k", 1, 2 * count)):
        for end in ends[name]:
            rise = (least(misses, best, place, end[order[curve]]) - sse) / (sse / dof)
            assert rise == pytest.approx(stats.t.ppf(0.95, dof) ** 2, rel=error)


def test_a_shared_profile_of_several_responses_lets_their_levels_move():
    frame = decays(2).assign(z=lambda f: 100 * decays(2, 0.1).y[::-1].to_numpy())
    frame["w"] = 4 - frame.x
    fits = symfit.fit_many("y = a*exp(-k*x)+1; z = b*exp(-k*w)+100", frame, by="g", shared="k")
    group = np.repeat([0, 1], 10)

    def error(p):
        first = p[group] * np.exp(-p[4] * frame.x) + 1 - frame.y
        second = 100 * p[2 + group] * np.exp(-p[4] * frame.w) + 100 - frame.z
        return np.sqrt((first**2).sum() * (second**2).sum())

    best = np.r_[fits.params["a"], fits.params["b"] / 100, fits.params["k"][0]]
    for name, place in (("a", 0), ("k", 4)):
        end = fits.profile()[name].high[0]
        held = optimize.minimize(lambda p: error(np.insert(p, place, end)), np.delete(best, place))  # noqa: B023
        assert (held.fun / error(best) - 1) * 35 == pytest.approx(stats.t.ppf(0.975, 35) ** 2, 2e-3)


def test_a_shared_line_has_the_usual_intervals_until_a_bound_cuts_them():
    frame = decays(3)
    peer = smf.ols("y~0+g+x", frame).fit().conf_int()
    ends = symfit.fit_many(LINE, frame, by="g", shared="m").profile()
    assert np.transpose(ends["b"]) == pytest.approx(peer.to_numpy()[:3])
    bound = peer.loc["x", 0] + 0.01
    ends = symfit.fit_many(LINE, frame, by="g", shared="m", bounds={"m": (bound, None)}).profile()
    assert [end[0] for end in ends["m"]] == pytest.approx([bound, peer.loc["x", 1]], rel=1e-5)


def test_a_robust_shared_profile_of_one_group_is_that_of_its_lone_fit():
    frame = decays(1, size=30)
    joint = symfit.fit_many(DECAY, frame, by="g", shared="k", robust="huber").profile()
    for name, ends in symfit.fit(DECAY, frame, robust="huber").profile().items():
        assert np.ravel(joint[name]) == pytest.approx(ends, rel=2e-3)


def test_a_cube_has_maps_of_profiles():
    frame = decays(4, noise=0.1)
    fits = symfit.fit_many(DECAY, x=frame.x[:10], y=frame.y.to_numpy().reshape(2, 2, 10))
    assert fits.profile()["k"].high[1, 0] == fits[1, 0].profile()["k"].high
    assert fits.test("k").df[0] == 3 and fits.to_arrow(profile=True).num_rows == 4


def test_separate_groups_are_compared_each_as_alone():
    frame, models = decays(3), [LINE, QUADRATIC, DECAY]
    frame.loc[len(frame)] = "short", 1.0, 1.0
    with pytest.warns(symfit.FitWarning, match="1 of 4 .* failed"):
        found = symfit.compare(models, frame, by="g")
    alone = [symfit.compare(models, own) for _, own in frame[:-1].groupby("g")]
    assert found.by_group[-1] is None and found.best.equation.text == DECAY
    for own, expected in zip(found.by_group, alone):
        assert [t.p for t in own.f_tests] == pytest.approx([t.p for t in expected.f_tests])
    first = found.to_dict()["ranking"][0]
    assert first["aicc"] == pytest.approx(sum(each.results[2].aicc for each in alone))
    assert "failed" in str(found)


def test_shared_fits_are_compared_as_wholes():
    frame = decays(3)
    found = symfit.compare([LINE, QUADRATIC], frame, by="g", shared=["m", "a"])
    simple, full = (smf.ols(f, frame).fit() for f in ("y~g+x", "y~g+x+I(x**2)"))
    (test,), (best, other) = found.f_tests, found.to_dict()["ranking"]
    assert (test.f, test.p, test.df[0]) == pytest.approx(full.compare_f_test(simple), rel=1e-8)
    assert other["bic"] - best["bic"] == pytest.approx(simple.bic - full.bic)
    # One slope for all cannot draw a slope for each, however many other terms there are.
    rivals = ["s*x+b", "d*x**3+a*x**2+m*x+b"]
    assert not symfit.compare(rivals, frame, by="g", shared="m").f_tests


def test_shared_counts_are_compared_by_their_likelihood():
    frame = decays(3).assign(y=lambda f: np.random.default_rng(0).poisson(9 * abs(f.y)))
    models = ["exp(m*x+b)", "exp(a*x**2+m*x+b)"]
    found = symfit.compare(models, frame, by="g", shared="m,a", noise="poisson")
    formulas = "y~g+x", "y~g+x+I(x**2)"
    simple, full = (smf.glm(f, frame, family=sm.families.Poisson()).fit() for f in formulas)
    assert found.f_tests[0].chi2 == pytest.approx(simple.deviance - full.deviance, rel=1e-6)
    assert [each["aic"] for each in found.to_dict()["ranking"]] == pytest.approx(
        [full.aic, simple.aic]
    )


def test_only_neighbours_are_tested_and_none_against_itself():
    frame = decays(1, size=40)
    models = [f"poly(x, {degree})" for degree in (3, 1, 2, 5, 4)]
    found = symfit.compare([*models, LINE, models[0]], frame)
    assert [(t.simple[-2], t.full[-2]) for t in found.f_tests] == list(zip("1234", "2345"))


def test_every_formula_predicts(command, tmp_path):
    frame = decays(2).assign(x2=np.random.default_rng(0).random(20))
    frame.to_csv(path := tmp_path / "d.csv", index=False)
    words = LINE, path, "--y", "y", "--vs", DECAY, "--vs", "m*x+d*x2+b"
    for grouping, rows in (([], frame), (["--by", "g"], frame[:10])):
        ranking = command(*words, *grouping, "--predict", "x=1,x2=2", "--json").record
        for entry in ranking["comparison"]["ranking"]:
            fit = symfit.fit(entry["model"], rows, y="y")
            expected = fit.predict(*[1, 2][: len(fit.variables)])
            assert entry["predictions"][0]["value"] == pytest.approx(expected, rel=1e-6)
    ran = command(*words, "--predict", 1, "--output", out := tmp_path / "o.csv")
    assert ran.status == 0 and f"From #1  {DECAY}" in ran.out and "several variables" in ran.out
    assert set(pd.read_csv(out).formula) == {LINE} and "first formula given" in " ".join(
        ran.out.split()
    )
    assert command(*words, "--by", "g", "--output", out).status == 0
    assert pd.read_csv(out).groupby("formula").g.count().tolist() == [2, 2, 2]


def test_a_table_of_groups_carries_profiles_and_derived_values(command, tmp_path):
    decays(2).to_csv(path := tmp_path / "d.csv", index=False)
    words = DECAY, path, "--by", "g", "--shared", "c", "--profile", "--derive", "half=log(2)/k"
    groups = command(*words, "--json", "--output", out := tmp_path / "o.xlsx").record["groups"]
    for (_, row), group in zip(
        pd.read_excel(out, engine="openpyxl").iterrows(), groups, strict=True
    ):
        assert [row.k_profile_low, row.k_profile_high] == pytest.approx(
            group["profile"]["k"], 1e-14
        )
        assert row.half_stderr == pytest.approx(group["derived"]["half"]["stderr"], rel=1e-14)


def test_a_workbook_keeps_text_as_text(tmp_path, monkeypatch):
    texts = ["=1+1", "007", "http://a.example", "<r><t>x</t></r>", "{=A1}", "+1", " µ "]
    days = pd.date_range("2024-03-01", periods=7, unit="ns")
    frame = pd.DataFrame({"=t": texts, "day": days, "id": 10**17 + 1, "x": range(7), "y": range(7)})
    fit = symfit.fit("b", frame, y="y")
    fit.write(path := tmp_path / "o.xlsx")
    first, day, code, *_, fitted = list(openpyxl.load_workbook(path).active.columns)[:6]
    assert [(cell.value, cell.data_type) for cell in first] == [(t, "s") for t in ["=t", *texts]]
    assert (day[1].value, fitted[1].value) == (datetime.datetime(2024, 3, 1), 3)
    assert code[1].value == "100000000000000001"
    monkeypatch.setattr(workbook, "_MOST_ROWS", 6)
    with pytest.raises(symfit.SymfitError, match="parquet"):
        fit.write(tmp_path / "long.xlsx")
    assert list(tmp_path.iterdir()) == [path]
