"""One answer on every path: drawn formulas and data, each fitted alone and in every other way.

A new kind of model joins by one entry in KINDS, and a new path by one test of `case`.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import symfit
from symfit.codegen.source.module import import_source
from symfit.data.formats import paths
from symfit.data.formats.parquet import table as parquet
from symfit.data.rows.cluster import ClusterRows
from symfit.data.rows.stores import StreamedRows
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import evaluate

SEED = 0
CURVES, ROWS = 70, 80  # a batch of more than 64 curves borrows start values
STRIDE = 3  # between the curves that are also fitted alone
TRIED = range(0, 4 * STRIDE, STRIDE)  # those that take each of the paths for one curve
SPAN, NOISE = 10.0, 0.05
# Fits agree to this share of a standard error, and their standard errors to this share.
CLOSE = 2e-3

pytestmark = pytest.mark.filterwarnings("ignore::symfit.FitWarning")


class Parameter(NamedTuple):
    """The range of its true values, and the powers of x and y in its unit."""

    low: float
    high: float
    x: int = 0
    y: int = 0


class Term(NamedTuple):
    formula: str
    parameters: dict[str, Parameter]


HEIGHT, PHASE = Parameter(1, 2, y=1), Parameter(-1, 1)
LEVEL, SLOPE = Parameter(1, 2, y=1), Parameter(0.3, 1, x=-1, y=1)
PLACE, RATE = Parameter(2, 8, x=1), Parameter(0.4, 1.5, x=-1)

DECAY = Term("a*exp(-k*x)", {"a": HEIGHT, "k": RATE})
SATURATION = Term("a*x/(K+x)", {"a": HEIGHT, "K": Parameter(0.5, 2, x=1)})
STEP = Term("a/(1+exp(-k*(x-m)))", {"a": HEIGHT, "k": Parameter(2, 4, x=-1), "m": PLACE})
WIDTH = Parameter(0.1, 0.25, x=1)
GAUSSIAN = Term("a*exp(-(x-m)**2/(2*s**2))", {"a": HEIGHT, "m": PLACE, "s": WIDTH})
LORENTZIAN = Term("a/(1+((x-m)/s)**2)", {"a": HEIGHT, "m": PLACE, "s": WIDTH})
SINE = Term("a*sin(w*x+f)", {"a": HEIGHT, "w": Parameter(1, 12, x=-1), "f": PHASE})
COSINE = Term("a*cos(w*x+f)", SINE.parameters)
SLOW_WAVE = Term(SINE.formula, SINE.parameters | {"w": Parameter(1, 3, x=-1)})
FAST_WAVE = Term(
    "b*sin(v*x+g)", {"b": Parameter(0.2, 0.5, y=1), "v": Parameter(4, 12, x=-1), "g": PHASE}
)
SQUARE = Term("a*x**2", {"a": Parameter(0.1, 1, x=-2, y=1)})
CUBE = Term("a*x**3+q*x**2", {"a": Parameter(0.1, 1, x=-3, y=1), "q": SQUARE.parameters["a"]})
FLAT, TREND = Term("c", {"c": LEVEL}), Term("b*x+c", {"b": SLOPE, "c": LEVEL})

# A frame is the rest of a model, round the sum of its terms.
ALONE = Term("{}", {})
SECOND_RESPONSE = Term("y = {}; v = g*(y - c) + h*x", {"g": Parameter(20, 40), "h": SLOPE})
COMPLEX = Term("s = 1j*x; re + 1j*im = {}", {})
IMPLICIT = Term("f = {}; 0 = y/f - 1", {})
IN_X = ("sigma", "sigma"), ("sigma_x", "sx")
ARC = Term("a/(1 + s*t)", {"a": HEIGHT, "t": Parameter(0.3, 1, x=-1)})
WIDE_ARC = Term("a/(1 + (s*t)**n)", ARC.parameters | {"n": Parameter(0.7, 0.9)})
RESONANCE = Term("a/(1 + 1j*(x - m)/w) + s*b", {"a": HEIGHT, "m": PLACE, "w": WIDTH, "b": SLOPE})

FIRST_ORDER = Term("-k*y", {"k": RATE})
REACTIONS = Term(
    "dy/dx = {}; dv/dx = g*k*y - h*v; y(0) = a; v(0) = 0",
    {"a": HEIGHT, "g": Parameter(20, 40), "h": Parameter(0.1, 0.3, x=-1)},
)
REACTED = "y = a*exp(-k*x); v = g*k*a*(exp(-h*x) - exp(-k*x))/(k - h)"
INFUSION = Term("where(x < m, q, 0) - k*y", {"m": PLACE, "q": Parameter(1, 2, -1, 1), "k": RATE})
INFUSED = Term("dy/dx = {}; y(0) = 0", {})
WASHED_IN_AND_OUT = "q/k*(exp(-k*max(x - m, 0)) - exp(-k*x))"


def even_noise(rng, curve):
    return {"y": rng.normal(curve, NOISE)}


def loud_noise(rng, curve):
    """Under it, the residuals of a wrong minimum show little pattern."""
    return {"y": rng.normal(curve, 4 * NOISE)}


def known_noise(rng, curve):
    sigma = NOISE * rng.uniform(0.5, 2, ROWS)
    return {"y": rng.normal(curve, sigma), "sigma": sigma}


def outliers(rng, curve):
    y = rng.normal(curve, NOISE)
    y[rng.choice(ROWS, 3, replace=False)] += rng.uniform(1, 30, 3)
    return {"y": y}


def two_levels(rng, curve, second):
    v = rng.normal(second, 50 * NOISE)
    v[rng.choice(ROWS, 5, replace=False)] = np.nan
    return even_noise(rng, curve) | {"v": v}


def two_levels_with_outliers(rng, curve, second):
    return two_levels(rng, curve, second) | outliers(rng, curve)


def complex_noise(rng, _, curve):
    return {"re": rng.normal(curve.real, NOISE / 2), "im": rng.normal(curve.imag, NOISE / 2)}


def errors_in_x(rng, curve):
    return known_noise(rng, curve) | {"sx": NOISE * rng.uniform(0.2, 1, ROWS)}


def errors_in_x_of_two(rng, curve, second):
    found = errors_in_x(rng, curve)
    return found | {"v": rng.normal(second, found["sigma"])}


def counted(rng, mean):
    return {"y": rng.poisson(mean)}


def successes(rng, chance):
    trials = rng.integers(300, 600, ROWS)
    return {"y": rng.binomial(trials, chance), "n": trials}


def relative_noise(rng, curve):
    return {"y": curve * rng.gamma(2500, 1 / 2500, ROWS)}


def two_relative_levels(rng, curve, second):
    return relative_noise(rng, curve) | {"v": second * rng.gamma(100, 1 / 100, ROWS)}


def growing_noise(rng, curve):
    floor = NOISE * rng.uniform(0.1, 0.5, ROWS)
    return {"y": rng.normal(curve, floor + 0.02 * curve), "floor": floor}


class Kind(NamedTuple):
    terms: list[list[Term]]  # a formula is the sum of one from each list
    observe: Callable = even_noise  # the columns beside x, all in the unit of y
    options: tuple[tuple[str, object], ...] = ()
    is_emitted: bool = False  # a module is slow to compile: only where no other test tries one
    frame: Term = ALONE  # `observe` gets the curve of each of its statements
    solution: str = ""  # of differential equations: the statements that give those curves
    curves: int = CURVES  # fewer, where each takes a tenth of a second


KINDS = {
    "polynomial": Kind([[SQUARE, CUBE], [TREND]]),
    "monotone": Kind([[DECAY, SATURATION, STEP], [FLAT]]),
    "peak on a slope": Kind([[GAUSSIAN, LORENTZIAN], [TREND]]),
    "wave on a slope": Kind([[SINE, COSINE], [TREND]], loud_noise),
    "two waves": Kind([[SLOW_WAVE], [FAST_WAVE]]),
    "known errors": Kind([[GAUSSIAN, STEP], [FLAT]], known_noise, (("sigma", "sigma"),)),
    "robust": Kind([[DECAY, SATURATION], [FLAT]], outliers, (("robust", "huber"),)),
    "two responses": Kind([[DECAY, STEP], [FLAT]], two_levels, (), False, SECOND_RESPONSE),
    "two robust responses": Kind(
        [[DECAY], [FLAT]], two_levels_with_outliers, (("robust", "huber"),), False, SECOND_RESPONSE
    ),
    "errors in x": Kind([[DECAY, STEP], [FLAT]], errors_in_x, IN_X),
    "errors in x of two responses": Kind(
        [[DECAY], [FLAT]], errors_in_x_of_two, IN_X, False, SECOND_RESPONSE
    ),
    "implicit": Kind(
        [[DECAY], [FLAT]],
        errors_in_x,
        (("sigma_x", ("x=sx", "y=sigma")),),
        False,
        IMPLICIT,
        curves=12,
    ),
    "counts": Kind(
        [[DECAY, GAUSSIAN], [FLAT]], counted, (("noise", "poisson"),), False, Term("300*({})", {})
    ),
    "bounded counts": Kind(
        [[DECAY], [FLAT]],
        counted,
        (("noise", "poisson"), ("bounds", {"c": (0, None)})),
        False,
        Term("100*({})", {}),
    ),
    "successes": Kind(
        [[STEP], [FLAT]],
        successes,
        (("noise", "binomial"), ("trials", "n")),
        False,
        Term("({})/5", {}),
    ),
    "relative": Kind([[DECAY, SATURATION], [FLAT]], relative_noise, (("noise", "relative"),)),
    "two relative responses": Kind(
        [[DECAY], [FLAT]], two_relative_levels, (("noise", "relative"),), True, SECOND_RESPONSE
    ),
    "sigma of the fit": Kind(
        [[DECAY, STEP], [FLAT]], growing_noise, (("sigma", "floor + 0.02*fit"),)
    ),
    "complex": Kind([[ARC, WIDE_ARC, RESONANCE], [FLAT]], complex_noise, (), True, COMPLEX),
    "states": Kind([[FIRST_ORDER]], two_levels, (), False, REACTIONS, REACTED),
    "a state that is switched": Kind(
        [[INFUSION]], known_noise, (("sigma", "sigma"),), False, INFUSED, WASHED_IN_AND_OUT, 12
    ),
}


class Case:
    """One formula of a kind, and curves with unrelated true values."""

    def __init__(self, name):
        self.kind, rng = KINDS[name], np.random.default_rng([SEED, *name.encode()])
        terms = [choices[rng.integers(len(choices))] for choices in self.kind.terms]
        self.formula = self.kind.frame.formula.format("+".join(term.formula for term in terms))
        terms.append(self.kind.frame)
        self.parameters = {n: each for term in terms for n, each in term.parameters.items()}
        self.options = dict(self.kind.options)
        self.truths, self.tables, drawing = [], [], self.kind.solution or self.formula
        statements = parse(drawing).statements[: -1 if self.kind.frame is IMPLICIT else None]
        for _ in range(self.kind.curves):
            truth = {n: rng.uniform(each.low, each.high) for n, each in self.parameters.items()}
            x = (np.arange(ROWS) + rng.random(ROWS)) * SPAN / ROWS
            curves = [evaluate(statement.value, truth | {"x": x}) for statement in statements]
            columns = self.kind.observe(rng, *curves)
            x = rng.normal(x, columns["sx"]) if "sx" in columns else x
            self.truths.append(truth)
            self.tables.append(pd.DataFrame({"x": x} | columns))

    def fit(self, data, **more):
        return symfit.fit(self.formula, data, **self.options, **more)

    def fit_many(self, data):
        fits = symfit.fit_many(self.formula, data, by="curve", **self.options)
        return dict(zip(fits.groups, fits))

    @cached_property
    def alone(self):
        return {i: self.fit(self.tables[i]) for i in range(0, self.kind.curves, STRIDE)}

    @cached_property
    def together(self):
        return pd.concat(table.assign(curve=i) for i, table in enumerate(self.tables))

    def assert_true_values(self, fits):
        for i, fit in fits.items():
            truth = self.truths[i]
            assert fit.status == "converged"
            assert all(abs(fit.params[n] - truth[n]) < 6 * fit.stderr[n] for n in truth), (i, fit)

    def assert_batch(self, data):
        fits = self.fit_many(data)
        assert len(fits) == self.kind.curves
        self.assert_true_values(fits)
        self.assert_as_alone({i: fits[i] for i in self.alone})

    def assert_as_alone(self, fits, x_unit=1.0, y_unit=1.0):
        """`fits` maps the numbers of some curves to their results."""
        units = {n: x_unit**each.x * y_unit**each.y for n, each in self.parameters.items()}
        wrong = {i: fit for i, fit in fits.items() if not agree(fit, self.alone[i], units)}
        shown = [f"{i}: {fit!r}, but alone {self.alone[i]!r}" for i, fit in wrong.items()]
        assert fits and not wrong, f"{len(wrong)} of {len(fits)} differ\n" + "\n".join(shown[:3])


def agree(found, expected, units):
    return (found.status, found.n, found.dof) == (
        expected.status,
        expected.n,
        expected.dof,
    ) and all(
        abs(found.params[name] / units[name] - expected.params[name]) <= CLOSE * error
        and abs(found.stderr[name] / units[name] - error) <= CLOSE * error
        for name, error in expected.stderr.items()
    )


drawn = cache(Case)


@pytest.fixture(params=KINDS)
def case(request):
    return drawn(request.param)


@pytest.fixture
def dask_in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def test_alone_each_curve_finds_its_true_values(case):
    case.assert_true_values(case.alone)


def test_from_the_true_values(case):
    case.assert_as_alone({i: case.fit(case.tables[i], start=case.truths[i]) for i in TRIED})


def test_in_a_batch(case):
    case.assert_batch(case.together)


def test_in_a_batch_with_rows_and_curves_shuffled(case):
    case.assert_batch(case.together.sample(frac=1, random_state=SEED))


def test_with_rows_shuffled(case):
    shuffled = {i: case.tables[i].sample(frac=1, random_state=SEED) for i in TRIED}
    case.assert_as_alone({i: case.fit(table) for i, table in shuffled.items()})


@pytest.mark.parametrize(("x_unit", "y_unit"), [(3e-7, 7e9), (6e5, 2e-11)])
def test_in_other_units(case, x_unit, y_unit):
    y_unit = 1.0 if case.kind.observe in (counted, successes) else y_unit  # counts have none
    units = [x_unit if name in ("x", "sx") else y_unit for name in case.tables[0]]
    case.assert_as_alone({i: case.fit(case.tables[i] * units) for i in TRIED}, x_unit, y_unit)


def test_streamed(case, monkeypatch, tmp_path):
    monkeypatch.setattr(parquet, "LARGE_BYTES", 0)
    monkeypatch.setattr(parquet, "CHUNK_ROWS", ROWS // 3)
    monkeypatch.setattr(paths, "HELD_BYTES", 0)
    fits = {}
    for i in TRIED:
        case.tables[i].to_parquet(tmp_path / f"{i}.parquet", index=False, row_group_size=ROWS // 3)
        fits[i] = case.fit(tmp_path / f"{i}.parquet")
        assert isinstance(fits[i].rows, StreamedRows)
    case.assert_as_alone(fits)


def test_on_dask(case, dask_in_this_thread):
    fits = {i: case.fit(dd.from_pandas(case.tables[i], npartitions=3)) for i in TRIED[:2]}
    assert isinstance(fits[0].rows, ClusterRows)
    case.assert_as_alone(fits)


def test_in_a_batch_on_dask(case, dask_in_this_thread):
    some = case.together[case.together.curve.isin(list(case.alone)[:6])]
    spread = dd.from_pandas(some.reset_index(drop=True), npartitions=3)
    case.assert_as_alone(case.fit_many(spread))


@pytest.mark.parametrize("case", [n for n, kind in KINDS.items() if kind.is_emitted], indirect=True)
def test_through_the_emitted_module(case):
    module = import_source(case.alone[0].source, "emitted_path")
    x = case.tables[0].x.to_numpy()
    drawn_by = (pd.DataFrame(each.predict(x)) for each in (module, case.alone[0]))
    assert_allclose(*drawn_by, rtol=1e-12)
    for i, fit in case.alone.items():
        table, truth = case.tables[i], case.truths[i]
        weights = table.sigma.to_numpy() ** -2 if "sigma" in table else None
        y = table if case.alone[0].equation.selector else table.y.to_numpy()
        more = {"sigma_x": table.sx} if "sx" in table else {}
        found = module.fit(table.x.to_numpy(), y, start=truth, weights=weights, **more)
        assert (abs(found - fit.outcome.params) <= CLOSE * fit.outcome.stderr).all(), (found, fit)
