"""Many samples read off a curve, against closed forms and against each value alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import symfit

HILL, LINE = "low + (high-low)/(1 + (x/ic50)**h)", "m*x+b"
X, DOSES = np.linspace(1, 10, 25), np.append(0, np.geomspace(0.01, 100, 15))
CURVES = {
    "falling from a dose of 0": (HILL, DOSES, 100 / (1 + DOSES**0.8), 3, {}),
    "known errors": (HILL, DOSES, 100 / (1 + 1 / (DOSES + 1e-9)), 3, {"sigma": 1 + DOSES**0.2}),
    "ending at zero": ("a*x**p", X, 2 * X**0.5, 0.8, {}),
    "hardly rising": (LINE, X, 0.1 * X, 1, {}),
    "parabola on timestamps": ("a*x**2+m*x+b", 1.7e9 + X, (X - 4) ** 2, 0.5, {}),
    "narrow peak": ("a*exp(-((x-5.5)/0.00001)**2)+m*x", X, X + 3 * (X == 5.5), 0.1, {}),
    "pole": ("a/(x-5.3)+b", X, 1 / (X - 5.3), 0.05, {}),
    "jump": ("where(x < 5.3, a, b) + m*x", X, X + 4 * (X > 5.3), 0.3, {}),
    "errors in x": (LINE, X, X, 0.3, {"sigma": 0.3, "sigma_x": 0.2}),
    "relative noise": ("a*x**p", X, X**2, 0.05, {"noise": "relative"}),
    "wave": ("a*sin(w*x)+m*x", X, np.sin(3 * X) + X, 0.1, {}),
}


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.mark.filterwarnings("ignore::symfit.FitWarning")
@pytest.mark.parametrize("name", CURVES)
def test_an_array_gives_what_each_value_gives_alone(name):
    model, x, y, noise, options = CURVES[name]
    noises = np.random.default_rng(1).normal(0, noise, len(x))
    fit = symfit.fit(model, x=x, y=y + noises, **options)
    values = np.append(np.linspace(y.min() - noise, y.max() + noise, 23), fit.predict(x[[0, -1]]))
    found = fit.invert(values)
    assert (found.range == "in").sum() > 2
    for i, value in enumerate(values):
        roots = fit.invert(value)
        if len(roots) == 1:
            own = [found.x[i], *(end[i] for end in (*found.confidence, *found.prediction))]
            expected = [roots[0].x, *roots[0].confidence, *roots[0].prediction]
            assert own == pytest.approx(expected, rel=1e-9 * (x[0] < 1e9), abs=1e-12 + 1e-15 * x[0])
        else:
            assert found.range[i] in (["ambiguous"] if roots else ["below", "above", "unreached"])
            assert np.isnan([found.x[i], found.low[i], found.high[i]]).all()


def test_counts_are_read_with_their_own_noise(rng, command, tmp_path):
    fit = symfit.fit(LINE, x=X, y=rng.poisson(3 * X), noise="poisson")
    found = fit.invert(values := [6, 11, 6, 20])
    for i, (root,) in enumerate(map(fit.invert, values)):
        assert (found.low[i], found.high[i]) == pytest.approx(root.prediction, rel=1e-8)
    frame = pd.DataFrame({"x": X, "n": 1000, "dead": np.rint(90 * X)})
    frame.to_csv(path := tmp_path / "d.csv", index=False)
    words = "--noise", "binomial", "--trials", "n", "--invert", "FILE"
    found, _ = answers(command, path, "dead,n\n45,100\n450,1000\n", *words, model="dead = m*x")
    assert found.x.tolist() == pytest.approx([5, 5], rel=1e-3)


def test_a_state_is_read_off_as_its_closed_form_is(rng):
    data = {"t": X, "A": 5 * np.exp(-X / 4) + rng.normal(0, 0.05, 25), "D": 5 + 0 * X}
    models = "dA/dt = -k*A; A(0) = f*D", "A = a*exp(-k*t)"
    ours, closed = (symfit.fit(model, data).invert([3, 1, 9]) for model in models)
    np.testing.assert_allclose([ours.x, *ours.prediction], [closed.x, *closed.prediction], 1e-5)
    assert ours.range.tolist() == ["in", "in", "below"]


def test_a_line_gives_fiellers_interval_for_every_value(rng):
    y = 2 * X + 1 + rng.normal(0, 0.5, 25)
    m, b = np.polyfit(X, y, 1)
    values = rng.uniform(m * 1 + b, m * 10 + b, (200, 200))
    found = symfit.fit(LINE, x=X, y=y).invert(values, level=0.9)
    reach = stats.t.ppf(0.95, 23) ** 2 * np.sum((y - m * X - b) ** 2) / 23
    spread, offset = np.sum((X - X.mean()) ** 2), values - y.mean()
    lead = m * m - reach / spread
    half = np.sqrt(reach * (offset**2 / spread + lead * (1 + 1 / 25)))
    for ours, expected in ((found.low, -half), (found.high, half)):
        np.testing.assert_allclose(ours, X.mean() + (m * offset + expected) / lead, 0, 1e-11)
    np.testing.assert_allclose(found.x, (values - b) / m, 1e-13)


def test_the_range_is_that_of_the_variable(rng):
    falling = symfit.fit(LINE, x=X, y=-X + rng.normal(0, 0.01, 25))
    ranges = falling.invert([0, -5, -11, np.nan, np.inf]).range
    assert ranges.tolist() == ["below", "in", "above", "", "below"]
    peak = symfit.fit("a*x**2+m*x+b", x=X, y=-((X - 5) ** 2) + rng.normal(0, 0.01, 25))
    assert peak.invert([1, -1, -20, -30]).range.tolist() == [
        "unreached",
        "ambiguous",
        "in",
        "above",
    ]
    assert falling.invert([]).x.shape == (0,) and isinstance(falling.invert(np.array(-5.0)), list)
    with pytest.raises(symfit.SymfitError, match="real numbers"):
        falling.invert(["high"])


@pytest.fixture
def standards(rng, tmp_path):
    frame = pd.DataFrame({"plate": np.repeat(["1.1", "1.10", "2"], 25), "conc": np.tile(X, 3)})
    frame["signal"] = np.repeat([1, 2, 4], 25) * frame.conc * np.exp(rng.normal(0, 1e-6, 75))
    frame.to_csv(tmp_path / "standards.csv", index=False)
    return tmp_path / "standards.csv"


def answers(command, standards, text, *words, model="signal = m*conc+b"):
    (path := standards.with_name("samples.csv")).write_text(text)
    out = standards.with_name("answers.csv")
    ran = command(
        model, standards, *(w.replace("FILE", str(path)) for w in words), "--answers", out
    )
    assert ran.status == 0, ran.err
    return pd.read_csv(out, dtype={"plate": str, "id": str}), ran


@pytest.mark.parametrize("sharing", [[], ["--shared", "b"]])
def test_each_sample_is_read_against_its_own_curve(command, standards, sharing):
    text = "id,plate,signal,conc\n007,2,8,\n=x,1.10,8,\nc,1.1,8,\nd,9,8,\ne,2,2,\nf,2,BLQ,\ng,,8,\n"
    words = "--by", "plate", "--invert", "FILE", "--missing", "BLQ", *sharing
    found, ran = answers(command, standards, text, *words)
    assert list(found) == ["id", "plate", "signal", "conc", "conc_low", "conc_high", "range"]
    assert found.id[:2].tolist() == ["007", "'=x"] and "no curve: 9" in ran.err
    assert found.conc.tolist() == pytest.approx([2, 4, 8, *[np.nan] * 4], rel=1e-5, nan_ok=True)
    assert found.range.fillna("").tolist() == [*["in"] * 3, "no curve", "below", "", "no curve"]


def test_a_saved_fit_reads_samples_alike(command, standards):
    saved, out = standards.with_name("fits.json"), standards.with_name("again.csv")
    text, words = "plate,signal\n1.1,8\n1.10,8\n", ("--by", "plate", "--invert", "FILE")
    found, _ = answers(command, standards, text, *words, "--save", str(saved))
    ran = command("--load", saved, "--invert", standards.with_name("samples.csv"), "--answers", out)
    assert ran.status == 0 and pd.read_csv(out, dtype={"plate": str}).equals(found)


def test_a_long_file_keeps_its_order(rng, command, standards, monkeypatch):
    monkeypatch.setattr("symfit.report.tables.export._BATCH_ROWS", 7)
    signals = rng.uniform(5, 35, 100)
    text = pd.DataFrame({"plate": 2, "signal": signals}).to_csv(index=False)
    found, _ = answers(command, standards, text, "--by", "plate", "--invert", "FILE")
    assert found.conc.tolist() == pytest.approx(signals / 4, rel=1e-5)


def test_python_reads_samples_by_group(standards):
    fits = symfit.fit_many("signal = m*conc", standards, by="plate")
    found = fits.invert([8, 8, 8], np.array(["1.10", "2.0", "x"]))
    assert found.x == pytest.approx([4, 2, np.nan], rel=1e-5, nan_ok=True)
    assert found.high[0] == pytest.approx(fits[1].invert(8)[0].prediction.high, rel=1e-12)


def test_samples_are_transformed_as_the_standards_were(command, standards):
    words = "--where", "conc > 0", "--by", "plate", "--invert", "FILE"
    model = "log(signal) = log(conc) + b"
    found, _ = answers(command, standards, "plate,signal\n2,8\n2,12\n", *words, model=model)
    assert found.conc.tolist() == pytest.approx([2, 3], rel=1e-5)


def test_predictions_are_written_beside_their_rows(command, standards):
    words = "--by", "plate", "--predict", "FILE"
    found, _ = answers(command, standards, "plate,conc\n2,3\n1.10,20\n1.1,5\n", *words)
    assert found.fitted.tolist() == pytest.approx([12, 40, 5], rel=1e-5)
    assert found.range.tolist() == ["in", "above", "in"]
    found, _ = answers(command, standards, "id,conc\na,3\nb,4\n", *words, "--vs", "signal = m*conc")
    assert found.fitted.tolist() == pytest.approx([3, 4, 6, 8, 12, 16] * 2, rel=1e-5)
    assert found.plate[:6:2].tolist() == ["1.1", "1.10", "2"] and found.formula.nunique() == 2


def test_dates_and_one_of_several_responses_are_read_off(rng, command, tmp_path):
    days, t = pd.date_range("2024-01-01", periods=11), np.arange(11.0)
    frame = pd.DataFrame({"t": days, "A": t, "B": 2 * t + rng.normal(0, 1e-7, 11)})
    frame.assign(A=t + rng.normal(0, 1e-7, 11)).to_csv(path := tmp_path / "d.csv", index=False)
    for text, given in (("B\n5\n50\n", "FILE"), ("A,B\n1,5\n1,50\n", "B=FILE")):
        found, _ = answers(command, path, text, "--invert", given, model="A = m*t; B = n*t")
        assert pd.to_datetime(found.t[0]).round("min") == pd.Timestamp("2024-01-03 12:00")
        assert found.range[1] == "above" and pd.isna(found.t[1])


def test_without_a_file_the_answers_are_printed(command, standards):
    (path := standards.with_name("s.csv")).write_text("id,signal\nfirst,8\nsecond,99\n")
    words = "signal = m*conc", standards, "--where", "signal > 3*conc", "--invert", path
    assert "1 in range, 1 above" in command(*words).out
    first, second = command(*words, "--json").record["answers"]["rows"]
    assert first["conc"] == pytest.approx(2, rel=1e-5) and second["conc"] is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--answers", "OUT"], "--invert FILE"),
        (["--invert", "PLATES", "--by", "plate"], "cannot tell 1.1 from 1.10"),
        (["--invert", "none.csv"], "no file none.csv"),
        (["--invert", "FILE", "--answers", "FILE"], "overwrite"),
        (["--invert", "FILE", "--answers", "a.txt"], "--answers needs a name that ends in"),
        (["--invert", "FILE", "--answers", "OUT", "--by", "plate"], "column 'plate'"),
        (["--invert", "FILE", "--answers", "OUT", "--output", "OUT"], "same name"),
    ],
)
def test_mistakes_leave_no_file(command, standards, words, message):
    (path := standards.with_name("s.csv")).write_text("id,signal\na,8\nb,9\n")
    names = {"FILE": path, "OUT": standards.with_name("out.csv")}
    names["PLATES"] = standards.with_name("p.csv")
    names["PLATES"].write_text("plate,signal\n1.10,8\n2,8\n")
    ran = command("signal = m*conc", standards, *(names.get(word, word) for word in words))
    assert ran.status == 2 and message in ran.err and not names["OUT"].exists()
