"""Records of the first release, damaged files, and the command's --save and --load."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symfit

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")
# As earlier versions wrote them, with predictions.
RELEASED = Path(__file__).parents[1] / "released"
DECAY = "a*exp(-k*x)+c"
X = np.linspace(0.1, 4, 8)
Y = 3 * np.exp(-X) + 0.5 + np.random.default_rng(2).normal(0, 0.03, 8)


def released(name):
    path = RELEASED / f"{name}.json"
    return symfit.load(path), json.loads(path.read_text())


@pytest.mark.parametrize("name", ["decay", "fixed", "dates", "groups", "shared"])
def test_a_released_record_predicts_what_it_did(name):
    loaded, record = released(name)
    for fit, own in zip(loaded, record["groups"]) if "groups" in record else [(loaded, record)]:
        again = fit.to_dict(predict=[each["at"]["x"] for each in own["predictions"]])
        for key in ("params", "stderr", "status", "n", "dof", "sse", "warnings"):
            assert again[key] == own[key]
        for ours, theirs in zip(again["predictions"], own["predictions"], strict=True):
            for key in ("value", "confidence", "prediction"):
                assert_allclose(np.array(ours[key], float), np.array(theirs[key], float), 1e-10)
            assert ours["extrapolated"] is None
    assert "Fit the data again" in " ".join(str(loaded).split())


def test_a_released_record_derives_and_gives_code(tmp_path):
    loaded, record = released("decay")
    (a, k, _), error = record["params"].values(), record["stderr"]["k"]
    assert loaded.derive("1/k")[:2] == pytest.approx((1 / k, error / k**2))
    assert loaded.derive("slope(0)").value == pytest.approx(-a * k)
    assert f"{k:.15g}" in loaded.excel()
    for name in ("decay", "dates"):
        released(name)[0].emit(tmp_path / "cal.c")
        assert "nan" not in (tmp_path / "cal.c").read_text()
    fits, record = released("groups")
    assert fits.groups == ["p", "q", "r"]
    assert_allclose(fits.predict(2.0)[1], record["groups"][1]["predictions"][1]["value"])


@pytest.mark.parametrize("name", ["sigma", "robust"])
def test_a_released_record_without_its_scatter_still_has_its_curve(name):
    loaded, record = released(name)
    wanted = record["predictions"][1]
    assert loaded.predict(2) == pytest.approx(wanted["value"], rel=1e-13)
    assert loaded.derive("curve(2)").interval == pytest.approx(wanted["confidence"], rel=1e-10)
    if name == "sigma":
        given = loaded.predict_intervals(2, weights=0.04)
        assert given.prediction == pytest.approx(wanted["prediction"], rel=1e-10)


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("decay", ["--invert", "1"]),
        ("groups", ["--invert", "1"]),
        ("decay", ["--derive", "peak()"]),
        ("groups", ["--derive", "area(0, 1)"]),
        ("decay", ["--save", "new.json"]),
        ("sigma", ["--predict", "1"]),
        ("robust", ["--predict", "1"]),
        ("timestamps", ["--predict", "1700001000"]),
        ("timestamps", ["--derive", "curve(1700001000)"]),
        ("timestamps", ["--derive", "a*1.7e9**3 + b*1.7e9**2 + c*1.7e9 + d"]),
        ("timestamps", ["--excel"]),
        ("timestamps", ["--emit", "cal.c"]),
    ],
)
def test_what_a_released_record_cannot_support(name, asked, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = command("--load", RELEASED / f"{name}.json", *asked)
    assert (status, out, list(tmp_path.iterdir())) == (2, "", [])
    assert "Fit the data again, with --save" in err


def test_a_record_does_not_hide_that_its_weights_were_a_formula(tmp_path):
    path = tmp_path / "record.json"
    path.write_text(json.dumps(symfit.fit(DECAY, x=X, y=Y, weights="1/y^2").to_dict()))
    with pytest.raises(symfit.SymfitError, match="prediction interval"):
        symfit.load(path).predict_intervals(1)


def test_an_exact_line_is_not_refused_where_it_crosses_zero(tmp_path):
    path = tmp_path / "record.json"
    path.write_text(json.dumps(symfit.fit("m*x+b", x=[0, 1, 3], y=[-4, -2, 2]).to_dict()))
    assert symfit.load(path).predict_intervals(2).confidence == pytest.approx((0, 0))


def places_in(value, path=()):
    """Of every value, but only of each list's last entry."""
    entries = list(enumerate(value))[-1:] if isinstance(value, list) else []
    for key, entry in value.items() if isinstance(value, dict) else entries:
        yield (*path, key)
        yield from places_in(entry, (*path, key))


def changed(record, place, value):
    record = holder = copy.deepcopy(record)
    for key in place[:-1]:
        holder = holder[key]
    if value is ...:
        del holder[place[-1]]
    else:
        holder[place[-1]] = value
    return json.dumps(record)


def saved(kind, path):
    if kind == "released":
        return released("shared")[1]
    if kind == "batch":
        symfit.fit_many(DECAY, x=X, y=[Y, 2 * Y], shared="k", bounds={"c": (0, 5)}).save(path)
    elif kind == "dates":
        days = np.datetime64("2024-03-01") + np.arange(8)
        symfit.fit("m*x+b", x=days, y=Y, sigma=X).save(path)
    else:
        table = {"x": X, "A": Y, "B": X + Y}
        symfit.fit("A = a*x+b; B = c*x+b", table, sigma=0.1, sigma_x=0.1).save(path)
    return json.loads(path.read_text())


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["dates", "responses", "batch", "released"])
def test_damage_anywhere_is_refused_or_harmless(kind, tmp_path):
    record, refused = saved(kind, path := tmp_path / "fit.json"), 0
    for place in places_in(record):
        for value in (..., None, "?", [], -1, 10**400):
            path.write_text(changed(record, place, value))
            try:
                json.dumps(symfit.load(path).to_dict(predict=[1.0]), allow_nan=False)
            except symfit.SymfitError:
                refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["format"], 2, "newer format"),
        (["saved", "version"], 2, "newer format"),
        (["model"], "__import__('os').getcwd()", "model cannot be used"),
        (["model"], "m*x+b+c", "other parameters"),
        (["params", "m"], 5.0, "do not draw the same curve"),
        (["stderr", "m"], 5.0, "do not agree"),
        (["covariance", 1], ..., "covariance should be 2 by 2"),
        (["estimate", "centred", "coefficients", 1], ..., "coefficients should be 2 by 2"),
        (["estimate", "noise_rows", "variables", 0, 1], ..., "should be 1 by 8"),
        (["saved", "noise", "formula"], {"text": "fit", "columns": ["a=1"]}, "other names"),
        (["saved"], ..., "saved is missing"),
    ],
)
def test_a_refusal_says_what_is_wrong(place, value, message, tmp_path):
    path = tmp_path / "fit.json"
    path.write_text(changed(saved("dates", path), place, value))
    with pytest.raises(symfit.SymfitError, match=message):
        symfit.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a saved fit"),
        (b"x,y\n1,2\n", "not a saved fit"),
        (b'{"x": [1]}', "not a saved fit"),
        (b'{"format": 1, "model": "m*x"', "damaged"),
        (b'{"a":' * 100_000, "damaged"),
        (b"{\xff\xfe\xfd", "damaged"),
        (b'{"format": 1, "model": "m*x", "parameters": ["m"]}', "no fit"),
    ],
    ids=range(7),
)
def test_other_files(content, message, tmp_path, command):
    (tmp_path / "fit.json").write_bytes(content)
    status, _, err = command("--load", tmp_path / "fit.json")
    assert status == 2
    assert message in err


@pytest.mark.parametrize("by", [[], ["--by", "run"], ["--by", "run", "--shared", "k"]])
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_command_answers_as_it_did(by, form, tmp_path, command):
    data, path = tmp_path / "runs.csv", tmp_path / "fit.json"
    rows = (f"{x},{y * run},{run}\n" for run in (1, 2) for x, y in zip(X, Y))
    data.write_text("x,y,run\n" + "".join(rows))
    asked = ["--predict", "1,9", "--invert", "2", "--derive", "half = log(2)/k", "--excel", *form]
    first = command(DECAY, data, *by, *asked, "--save", path)
    data.unlink()
    assert command("--load", path, *asked) == first
    assert first[0] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--plot", "fit.png"], "--plot needs the rows"),
        (["--profile"], "--profile needs the rows"),
        (["--output", "rows.csv"], "--output needs the rows"),
        (["--fix", "k=1"], "--fix does not work with --load"),
        (["m*x+b"], "no formula"),
        (["--save", "fit.json"], "overwrite"),
    ],
)
def test_the_command_refuses_by_name(words, message, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    symfit.fit(DECAY, x=X, y=Y).save("fit.json")
    status, _, err = command("--load", "fit.json", *words)
    assert status == 2
    assert message in err


@pytest.mark.parametrize("by", [[], ["--by", "run"]])
def test_a_file_of_samples_is_answered_as_it_was(by, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"{x},{y * run},{run},{x / 9}\n" for run in (1, 2) for x, y in zip(X, Y))
    Path("runs.csv").write_text("x,y,run,err\n" + "".join(rows))
    Path("samples.csv").write_text("well,run,y\nA1,2,1.9\nA2,1,1.2\nA3,1,40\n")
    asked = ["--invert", "samples.csv", "--answers"]
    command(DECAY, "runs.csv", "--sigma", "err", *by, *asked, "first.csv", "--save", "fit.json")
    assert command("--load", "fit.json", *asked, "second.csv").status == 0
    assert Path("first.csv").read_text() == Path("second.csv").read_text()


@pytest.mark.parametrize("name", ["dates", "responses", "counts", "batch"])
def test_a_file_of_version_1_gives_the_answers_in_it(name):
    """These files are never written anew: users keep theirs."""
    loaded, record = released(f"saved_{name}")
    for fit, own in zip(loaded, record["groups"]) if "groups" in record else [(loaded, record)]:
        (_, place), *_ = own["predictions"][0]["at"].items()
        ours = fit.to_dict(predict=[place])["predictions"]
        for found, wanted in zip(ours, own["predictions"], strict=True):
            for key in ("value", "confidence", "prediction"):
                assert_allclose(found[key], wanted[key], rtol=1e-12)
