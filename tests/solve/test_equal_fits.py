"""Parameters that draw one curve: which are chosen, and which are named."""

import pickle

import numpy as np
import pytest
from scipy.special import erfc

import symfit
from symfit.data.rows.chunk import Chunk, Curves
from symfit.solve.tidy import are_untidy, tidy

ORAL = "4*ka/(V*(ka-ke))*(exp(-ke*x)-exp(-ka*x))"
DIP = "sqrt(((1-Q/Qc*cos(phi))^2+(2*Q*(x/f0-1)-Q/Qc*sin(phi))^2)/(1+(2*Q*(x/f0-1))^2))"
HILL = "Bottom+(Top-Bottom)/(1+(IC50/x)^h)"
TIME = np.geomspace(0.1, 24, 25)


def noisy(y, size=0.003):
    return y + np.random.default_rng(1).normal(0, size, np.shape(y))


def oral(count):
    ka, ke, volume = np.random.default_rng(0).lognormal([0.4, -2.3, -0.7], 0.3, (count, 3)).T
    ka, ke, volume = ka[:, None], ke[:, None], volume[:, None]
    return noisy(4 * ka / (volume * (ka - ke)) * (np.exp(-ke * TIME) - np.exp(-ka * TIME)), 0.02)


def swapped(params):
    ka, volume, ke = params["ka"], params["V"], params["ke"]
    return {"ka": ke, "V": volume * ke / ka, "ke": ka}


@pytest.mark.parametrize("count", [6, 150])
@pytest.mark.parametrize(
    ("start", "absorbs_faster"),
    [
        (None, True),
        ({"ka": 1.5, "ke": 0.1}, True),
        ({"ka": 0.1, "ke": 1.5}, False),
        ({"ka": 0.1}, False),
        ({"V": 0.03}, False),
        ({"ka": 0.3, "ke": 0.4, "V": 1}, False),
    ],
)
def test_a_batch_takes_the_branch_that_each_curve_takes_alone(count, start, absorbs_faster):
    y = oral(count)
    fits = symfit.fit_many(ORAL, x=TIME, y=y, start=start)
    assert ((fits.params["ka"] > fits.params["ke"]) == absorbs_faster).all()
    alone = symfit.fit(ORAL, x=TIME, y=y[3], start=start)
    assert fits[3].params == pytest.approx(alone.params, rel=1e-4)
    for result in (alone, fits[3]):
        assert result.equivalent == [pytest.approx(swapped(result.params), rel=1e-7)]


def test_the_order_of_factors_does_not_choose_the_branch():
    result = symfit.fit("4*ka*(exp(-ke*x)-exp(-ka*x))/(V*(ka-ke))", x=TIME, y=oral(1)[0])
    assert result.params == pytest.approx(symfit.fit(ORAL, x=TIME, y=oral(1)[0]).params, rel=1e-6)


def test_the_other_set_is_named_everywhere():
    result, fits = symfit.fit(ORAL, x=TIME, y=oral(1)[0]), symfit.fit_many(ORAL, x=TIME, y=oral(3))
    assert result.to_dict()["equivalent"] == result.equivalent
    assert [g["equivalent"] for g in fits.to_dict()["groups"]] == [f.equivalent for f in fits]
    assert f"ka = {result.params['ke']:.5g}" in result.report()
    for shown in (result._repr_html_(), fits.report(), fits._repr_html_()):
        assert "the same curve" in shown
    assert pickle.loads(pickle.dumps(result)).equivalent == result.equivalent


@pytest.mark.parametrize(
    "limits", [{"fix": {"V": 0.45}}, {"bounds": {"ka": (0.5, None)}}], ids=["fixed", "bounded"]
)
def test_a_set_that_the_limits_forbid_is_not_named(limits):
    result = symfit.fit(ORAL, x=TIME, y=oral(1)[0], **limits)
    assert (result.status, result.equivalent) == ("converged", [])


def test_a_shared_parameter_does_not_change_for_one_group():
    fits = symfit.fit_many(ORAL, x=TIME, y=noisy(np.tile(oral(1), (3, 1))), shared="ke")
    assert (fits[0].status, fits[0].equivalent) == ("converged", [])


@pytest.mark.parametrize("name", ["ka", "ke"])
def test_the_rate_that_groups_have_in_common_is_the_shared_one(name):
    ka = np.array([[0.7], [1.5], [2.5], [6.0]])
    y = noisy(4 * ka / (0.5 * (ka - 0.1)) * (np.exp(-0.1 * TIME) - np.exp(-ka * TIME)))
    fits = symfit.fit_many(ORAL, x=TIME, y=y, shared=[name])
    assert fits.params[name] == pytest.approx(0.1, rel=1e-2)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("shared", "start"),
    [("h", None), ("h,Top,Bottom", None), ("IC50", None), ("Bottom", {"Bottom": 0, "Top": 100})],
)
def test_names_and_starts_choose_the_branch_of_a_shared_fit(shared, start, seed):
    rng, x = np.random.default_rng(seed), np.geomspace(0.01, 100, 12)
    y = 5 + 90 / (1 + (rng.uniform(0.9, 1.1, (4, 1)) / x) ** 1.2) + rng.normal(0, 1, (4, 12))
    fits = symfit.fit_many(HILL, x=x, y=y, shared=shared.split(","), start=start)
    assert np.all(fits.params["Bottom"] < fits.params["Top"]) and np.all(fits.params["h"] > 0)


def test_other_sets_need_no_borrowed_rows():
    x = np.linspace(0, 24, 400_000)
    y = noisy(8 * 1.5 / 1.4 * (np.exp(-0.1 * x) - np.exp(-1.5 * x)))
    result = symfit.fit(ORAL, x=x, y=y, start={"ka": 1, "V": 1, "ke": 0.2})
    x[:], y[:] = np.nan, np.nan
    assert result.equivalent == [pytest.approx(swapped(result.params), rel=1e-7)]


def test_a_transformed_response_has_the_same_branches():
    result = symfit.fit(f"log(y) = log({ORAL})", x=TIME, y=oral(1)[0], start={"ke": 2})
    assert result.params["ka"] < result.params["ke"]
    assert result.equivalent == [pytest.approx(swapped(result.params), rel=1e-7)]


@pytest.mark.parametrize("depth", [0.15 + 0.05j, 0.7 - 0.3j])
def test_a_start_chooses_between_over_and_under_coupling(depth):
    x, mirrored = 6e9 * (1 + np.linspace(-2e-4, 2e-4, 201)), 2 - np.conj(depth)
    y = noisy(abs(1 - depth / (1 + 4e4j * (x / 6e9 - 1))), 1e-4)
    for chosen, other in ((depth, mirrored), (mirrored, depth)):
        result = symfit.fit(DIP, x=x, y=y, start={"Qc": 2.1e4 / abs(chosen)})
        for params, z in zip([result.params, *result.equivalent], (chosen, other), strict=True):
            assert params["Qc"] == pytest.approx(2e4 / abs(z), rel=0.01)
            assert params["phi"] == pytest.approx(np.angle(z), abs=0.01)


@pytest.mark.parametrize(("start", "is_first_fast"), [(None, False), ({"a": 2}, True)])
def test_like_terms_inside_a_function_have_one_order(start, is_first_fast):
    rates = np.random.default_rng(0).lognormal([0.7, -2], 0.2, (8, 2))
    y = np.exp(noisy(np.log(3 * np.exp(-rates[:, :1] * TIME) + np.exp(-rates[:, 1:] * TIME))))
    fits = symfit.fit_many("log(y) = log(A*exp(-a*x)+B*exp(-b*x))", x=TIME, y=y, start=start)
    assert fits.params["a"] == pytest.approx(rates[:, 0 if is_first_fast else 1], rel=0.05)
    assert fits[0].equivalent == []


@pytest.mark.parametrize(
    ("start", "centres"),
    [
        (None, [2, 5, 8]),
        ({"c1": 7, "c2": 3, "c3": 4}, [8, 2, 5]),
        ({"c2": 7.7}, [2, 8, 5]),
        ({"c1": 5.2, "c3": 2.2}, [5, 8, 2]),
        ({"A1": 3, "A2": 2, "A3": 1}, [5, 8, 2]),
    ],
)
def test_peaks_of_one_width_keep_the_order_of_their_starts(start, centres):
    x = np.linspace(0, 10, 120)
    y = noisy(sum(a * np.exp(-(((x - c) / 0.6) ** 2)) for a, c in ((1, 2), (3, 5), (2, 8))))
    formula = "+".join(f"A{i}*exp(-((x-c{i})/w)^2)" for i in "123")
    result = symfit.fit(formula, x=x, y=y, start=start)
    assert [result.params[f"c{i}"] for i in "123"] == pytest.approx(centres, abs=0.01)
    assert result.equivalent == []


@pytest.mark.parametrize(
    ("options", "bottom", "slope"),
    [({}, 0, -1.3), ({"start": {"h": 1}}, 100, 1.3), ({"fix": {"h": 1.3}}, 100, 1.3)],
)
def test_names_settle_only_a_tie(options, bottom, slope):
    result = symfit.fit(HILL, x=TIME, y=noisy(100 / (1 + (TIME / 2) ** 1.3)), **options)
    assert [result.params["Bottom"], result.params["h"]] == pytest.approx([bottom, slope], abs=0.05)


def test_names_order_like_terms():
    y = noisy(3 * np.exp(-2 * TIME) + np.exp(-0.1 * TIME))
    result = symfit.fit("A*exp(-k_high*x)+B*exp(-k_low*x)", x=TIME, y=y)
    assert [result.params["k_high"], result.params["k_low"]] == pytest.approx([2, 0.1], rel=0.02)


def test_a_mirrored_peak_turns_positive_and_is_not_named():
    x, half = np.linspace(-6, 12, 80), "exp({0}*({0}*s^2{1}2*x)/2)*erfc(({0}*s^2{1}x)/(s*sqrt(2)))"
    formula = f"h*a*b/(a+b)*({half.format('a', '+')}+{half.format('b', '-')})"
    y = sum(np.exp(r * (r + 2 * d) / 2) * erfc((r + d) / 2**0.5) for r, d in ((1.5, x), (0.4, -x)))
    y = noisy(5 * 0.6 / 1.9 * y, 1e-4)
    result = symfit.fit(formula, x=x, y=y)
    assert result.params == pytest.approx({"h": 5, "a": 1.5, "b": 0.4, "s": 1}, rel=0.01)
    assert result.equivalent == []
    h, a, b, s = result.outcome.params
    curves = Curves(Chunk((x,), y), np.array([[0, len(x)]]))
    mended = tidy(result.problem, curves, -np.array([[h, b, a, s]]), result.problem.start)
    assert mended[0] == pytest.approx([h, a, b, s])


@pytest.mark.parametrize(
    ("formula", "curve"),
    [
        ("a*exp(b*x)+c", lambda x: 2 * np.exp(-0.5 * x) + 1),
        ("a*exp(-(x-m)^2/(2*s^2))", lambda x: np.exp(-((x - 5) ** 2))),
        ("a*sin(w*x+p)+c", lambda x: 2 * np.sin(2 * x + 2.5)),
        ("a*cos(w*(x-x0))^2+c", lambda x: 2 * np.cos(x - 0.4) ** 2),
        ("a*exp(-j*x)+b*exp(-k*x)", lambda x: 2 * np.exp(-2 * x) + np.exp(-0.2 * x)),
        (HILL, lambda x: 100 / (1 + (x / 2) ** 1.3)),
    ],
)
def test_ordinary_curves_agree_and_need_no_second_look(formula, curve):
    x = np.linspace(0.1, 10, 60)
    fits = symfit.fit_many(formula, x=x, y=noisy(np.tile(curve(x), (80, 1)), 1e-4))
    assert np.ptp(fits.outcome.params, axis=0).max() < 0.01
    assert not are_untidy(fits.problem, fits.outcome.params, fits.problem.start).any()


@pytest.mark.parametrize("x", [np.arange(4), np.arange(4, dtype=np.float32), [0, 1, 2, 3]])
def test_curve_reads_any_kind_of_number(x):
    result = symfit.fit("a*exp(b*x)+c", x=TIME, y=2 * np.exp(-0.5 * TIME) + 1)
    assert result.curve([x])[0] == pytest.approx(2 * np.exp(-0.5 * np.arange(4)) + 1)


@pytest.mark.parametrize("formula", ["a/(1+exp(-k*(x-m)))+c", "a*k/(k-m)*(exp(-m*x)-exp(-k*x))+c"])
def test_a_batch_lists_what_each_of_its_results_does(formula):
    rng, x = np.random.default_rng(0), np.linspace(0, 6, 40)
    truth = {"a": rng.uniform(1, 2, (6, 1)), "k": rng.uniform(4, 6, (6, 1)), "m": 1.5, "c": 1.0}
    curves = rng.normal(eval(formula, {"exp": np.exp, "x": x} | truth), 0.005)
    curves[2] = np.nan
    with pytest.warns(symfit.FitWarning, match="1 of 6 .* failed"):
        fits = symfit.fit_many(formula, x=x, y=curves)
    listed = [group["equivalent"] for group in fits.to_dict()["groups"]]
    assert list(map(len, listed)) == [1, 1, 0, 1, 1, 1]
    assert listed == [[pytest.approx(other) for other in fit.equivalent] for fit in fits]
