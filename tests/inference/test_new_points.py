"""What a prediction assumes of a new point: its weight, and the range that its mean can have."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import symfit

POINTS = pd.DataFrame({"x": [2.0, 5.0, 12.0], "w": [400.0, 1.0, 0.25]})


@pytest.fixture
def weighted(tmp_path):
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 30)
    w = rng.uniform(100, 900, 30)
    rows = pd.DataFrame({"x": x, "y": rng.normal(2 * x + 1, w**-0.5), "w": w})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    POINTS.to_csv(tmp_path / "points.csv", index=False)
    return rows, ("y = m*x+b", tmp_path / "rows.csv", "--weights", "w")


def expected_ends(rows, weights):
    peer = sm.WLS(rows.y, sm.add_constant(rows.x), weights=rows.w).fit()
    return peer.get_prediction(sm.add_constant(POINTS.x), weights=weights).conf_int(obs=True)


def test_a_file_of_points_gives_their_weights(command, weighted, tmp_path):
    rows, words = weighted
    words, expected = (*words, "--predict", tmp_path / "points.csv"), expected_ends(rows, POINTS.w)
    found = command(*words, "--json").record["predictions"]
    np.testing.assert_allclose([each["prediction"] for each in found], expected)
    assert [each["weight"] for each in found] == list(POINTS.w)
    assert "extrapolated, weight 0.25" in command(*words).out
    assert command(*words, "--answers", tmp_path / "out.csv").status == 0
    answers = pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(answers[["prediction_low", "prediction_high"]], expected)


def test_a_table_of_points_gives_their_weights(weighted):
    rows, _ = weighted
    result = symfit.fit("y = m*x+b", rows, weights="w")
    found = result.predict_intervals(POINTS).prediction
    np.testing.assert_allclose(np.transpose(found), expected_ends(rows, POINTS.w))
    assert np.isnan(result.predict_intervals({"x": [2.0], "w": [0.0]}).prediction).all()


def test_other_points_are_said_to_have_weight_1(command, weighted):
    rows, words = weighted
    words = *words, "--predict", "2,5,12", "--invert", "8"
    record = command(*words, "--json").record
    found = [each["prediction"] for each in record["predictions"]]
    np.testing.assert_allclose(found, expected_ends(rows, np.ones(3)))
    assert {each["weight"] for each in record["predictions"] + record["inversions"]} == {1}
    assert "of weight 1" in " ".join(command(*words).out.split())


@pytest.mark.parametrize(
    ("noise", "place", "limit"),
    [
        (["poisson"], -20, 0),
        (["binomial", "--trials", "n"], -20, 0),
        (["binomial", "--trials", "n"], 40, 1),
    ],
)
def test_a_mean_stays_in_its_domain(command, tmp_path, noise, place, limit):
    x = np.arange(10.0)
    counts = np.random.default_rng(0).binomial(100, 0.2 + 0.05 * x)
    pd.DataFrame({"x": x, "y": counts, "n": 100}).to_csv(path := tmp_path / "n.csv", index=False)
    words = "y = m*x+b", path, "--noise", *noise, f"--predict={place},10"
    far, near = command(*words, "--json").record["predictions"]
    assert far["value"] == limit and far["out_of_domain"]
    assert near["extrapolated"] and "out_of_domain" not in near
    assert command(*words).out.count("formula out of range") == 1


def test_groups_say_for_which_weight_they_predict(command, weighted, tmp_path):
    rows, words = weighted
    rows.assign(g=["a", "b"] * 15).to_csv(words[1], index=False)
    report = command(*words, "--by", "g", "--predict", tmp_path / "points.csv").out
    assert report.count("weight 400") == 2 and "of weight 1" in " ".join(report.split())
