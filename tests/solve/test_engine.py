"""The engine by itself, with the rows' derivatives given by Python."""

import numpy as np
import pytest
from exact_helpers import column, exact_fit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

from symfit.codegen.kernel import _engine_code
from symfit.data.rows.chunk import Chunk
from symfit.engine import tasks
from symfit.engine.calls import Effort, Posed
from symfit.engine.core import state
from symfit.engine.core.record import (
    Floats,
    Integers,
    Record,
    allocate,
    floats_in,
    inner,
    record,
    room,
)
from symfit.engine.core.shape import Shape, twin_places
from symfit.engine.in_python import engine_in_python

EFFORT, PRECISE = Effort(state.FINE, 100), Effort(state.FINE, 100, is_precise=True)
precisions = pytest.mark.parametrize("effort", [EFFORT, PRECISE], ids=["doubles", "pairs"])


def engine_of(variables, is_linear, rows):
    shape = Shape(variables, is_linear, [False] * len(is_linear))
    return engine_in_python(shape, _engine_code().address(tasks.ENTRY), rows)


def linear(count):
    """A parameter times each variable."""
    return engine_of(count, [True] * count, lambda p, *c: [*c[:-1], c[-1] - p @ c[:-1]])


def decay_rows(p, x, y):
    fall = np.exp(-p[1] * x)
    return [fall, -p[0] * x * fall, y - p[0] * fall]


def pose(engine, lower=-np.inf, upper=np.inf, held=False, weighting=state.UNWEIGHTED, threads=1):
    goal = engine.goal()
    goal.lower[:], goal.upper[:], goal.is_held[:] = lower, upper, held
    goal.is_linear[:] = engine.shape.is_linear
    return Posed(goal, weighting, threads)


def solve(design, y, effort=EFFORT, weights=None, start=0.0, **limits):
    engine, start = linear(len(design)), np.zeros(len(design)) + start
    return engine.solve(pose(engine, **limits), Chunk(tuple(design), y, weights), start, effort)


def regression(count, rows, seed=0):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(count, rows)) + rng.normal(size=rows)
    return design, rng.normal(size=count) @ design + rng.normal(size=rows)


def assert_exact(fit, exact, rtol=1e-12):
    assert fit.status == state.CONVERGED
    assert_allclose(fit.params, exact.params, rtol=rtol)
    assert_allclose(fit.stderr, exact.stderr, rtol=rtol)
    assert_allclose(fit.sse, exact.sse, rtol=rtol)


@precisions
@pytest.mark.parametrize("rows", [5, 8, 9, 263, 264, 265, 1056, 1057, 9001])
def test_rows_that_end_anywhere_in_a_block(rows, effort):
    design, y = regression(3, rows)
    fit = solve(design, y, effort)
    assert_exact(fit, exact_fit(map(column, design), y))
    assert (fit.rows, fit.weight, fit.dof) == (rows, rows, rows - 3)
    assert_allclose([fit.mean, fit.sst], [y.mean(), rows * y.var()], rtol=1e-12)
    assert_array_equal(fit.extent, np.column_stack([design.min(axis=1), design.max(axis=1)]))


@precisions
@pytest.mark.parametrize("count", [1, 7, 8, 20])  # the sums of up to 7 are folded
def test_the_covariance(count, effort):
    design, y = regression(count, 300)
    fit, exact = solve(design, y, effort), exact_fit(map(column, design), y)
    assert_exact(fit, exact, 1e-11)
    covariance = exact.sse / (300 - count) * np.linalg.inv(design @ design.T)
    assert_allclose(fit.root.T @ fit.root, covariance, rtol=1e-9)


@precisions
@pytest.mark.parametrize("weighting", [state.BY_WEIGHT, state.BY_SIGMA])
def test_weights(weighting, effort):
    design, y = regression(3, 1500)
    weights = np.random.default_rng(1).lognormal(size=1500)
    given = weights if weighting == state.BY_WEIGHT else weights**-0.5
    fit = solve(design, y, effort, given, weighting=weighting)
    assert_exact(fit, exact_fit(map(column, design), y, weights))


def test_pairs_keep_the_errors_of_columns_that_doubles_cannot_tell_apart():
    design, y = regression(3, 400)
    design[2] = design[1] + 1e-9 * design[2]
    fit, exact = solve(design, y), exact_fit(map(column, design), y)
    assert fit.is_sound and fit.inflation > 1e17
    assert_allclose(fit.stderr, exact.stderr, rtol=1e-6)
    assert (abs(fit.params - exact.params) < 1e-4 * exact.stderr).all()


@precisions
def test_dependent_columns_are_named_and_the_others_keep_their_errors(effort):
    design, y = regression(3, 200)
    design = np.round(8 * design)
    fit = solve([*design, design[0] - 2 * design[2], 0 * y], y, effort)
    exact = exact_fit(map(column, design), y)
    assert fit.states.tolist() == [state.DEPENDENT, state.FREE, *[state.DEPENDENT] * 3]
    assert (fit.dof, fit.is_sound) == (197, False)
    assert_allclose(fit.stderr, [np.nan, exact.stderr[1], np.nan, np.nan, np.nan], rtol=1e-12)
    assert_allclose([fit.params[1], fit.sse], [exact.params[1], exact.sse], rtol=1e-12)


@precisions
def test_a_held_parameter(effort):
    design, y = regression(3, 100)
    fit = solve(design, y, effort, start=0.75, held=[False, True, False])
    assert_exact(fit, exact_fit(map(column, design), y, held={1: 0.75}))


@precisions
@pytest.mark.parametrize("seed", range(15))
def test_bounds(seed, effort):
    design, y = regression(6, 40, seed)
    lower, upper = np.sort(np.random.default_rng(seed + 99).normal(size=(2, 6)), axis=0)
    lower[0], upper[1] = -np.inf, np.inf
    fit = solve(design, y, effort, lower=lower, upper=upper)
    expected = optimize.lsq_linear(design.T, y, (lower, upper), "bvls", tol=1e-14)
    assert_allclose(fit.params, expected.x, rtol=1e-10)
    assert_allclose(fit.sse, 2 * expected.cost, rtol=1e-12)
    sides = {-1: state.AT_LOWER, 0: state.FREE, 1: state.AT_UPPER}
    assert fit.states.tolist() == [sides[side] for side in expected.active_mask]


@precisions
def test_strided_reversed_and_repeated_rows_give_the_same_bits(effort):
    design, y = regression(2, 2500)
    design[0] = 1
    wide = np.full((2500, 3), np.nan)
    wide[:, 1] = design[1]
    views = [np.broadcast_to(1.0, 2500), wide[:, 1]], y[::-1].copy()[::-1]
    assert_array_equal(solve(*views, effort).values, solve(design, y, effort).values)


@pytest.mark.parametrize("place", [0, 1055, 1056, 1200])
@pytest.mark.parametrize(
    ("line", "value"), [(0, np.nan), (0, -np.inf), (1, np.nan), (1, np.inf), (2, 0), (2, -1)]
)
def test_unclean_rows_are_noticed(line, value, place):
    data = np.ones((3, 1201))
    data[line, place] = value
    engine = engine_of(1, [True], lambda p, x, y: np.zeros((2, len(y))))
    posed, chunk = pose(engine, weighting=state.BY_WEIGHT), Chunk((data[0],), *data[1:])
    with np.errstate(invalid="ignore"):
        assert engine.solve(posed, chunk, np.zeros(1), EFFORT).status == state.UNCLEAN_DATA


@pytest.fixture
def decay():
    x = np.linspace(0, 4, 20_000)
    y = np.random.default_rng(2).normal(3 * np.exp(-0.7 * x), 0.1)
    return engine_of(1, [True, False], decay_rows), Chunk((x,), y)


def test_one_undamped_step_is_that_of_gauss_and_newton(decay):
    (engine, data), start = decay, np.array([2.5, 0.5])
    *jacobian, residuals = decay_rows(start, *data.columns)
    fit = engine.solve(pose(engine), data, start, Effort(np.inf, 0, 0.0))
    move = np.linalg.lstsq(np.transpose(jacobian), residuals)[0]
    assert_allclose(fit.params, start + move, rtol=1e-12)


@precisions
def test_the_minimum_of_a_nonlinear_model_with_any_number_of_threads(decay, effort):
    (engine, data), start = decay, np.array([1.0, 3.0])
    expected = np.array([3, 0.7])
    for _ in range(20):
        *jacobian, residuals = decay_rows(expected, *data.columns)
        expected += np.linalg.lstsq(np.transpose(jacobian), residuals)[0]
    one, three = (engine.solve(pose(engine, threads=n), data, start, effort) for n in (1, 3))
    assert_allclose(one.params, expected, rtol=1e-12)
    assert_array_equal(one.values, three.values)


def test_the_step_limit_and_a_start_with_no_value(decay):
    engine, data = decay
    fit = engine.solve(pose(engine), data, np.array([3, 2.0]), Effort(state.FINE, 1))
    assert (fit.status, fit.steps) == (state.STEP_LIMIT, 1)
    assert_allclose(fit.sse, np.sum(decay_rows(fit.params, *data.columns)[-1] ** 2), rtol=1e-12)
    fit = engine.solve(pose(engine), data, np.array([3, np.nan]), EFFORT)
    assert fit.status == state.NOT_FINITE and np.isnan(fit.params).all()


@pytest.mark.parametrize("care", [state.FOLDED, state.BY_LINES, state.IN_PAIRS])
def test_summaries_merge(decay, care):
    engine, data = decay
    request, (x, y) = engine.request(), data.columns
    request.point[:], request.units[:], request.care, request.is_survey = [2, 1], 1, care, True
    pieces = [data.take(slice(*ends)) for ends in [(7, 12_000), (0, 7), (12_000, None)]]
    first, second, third = (engine.summarise(0, 1, request.memory, piece) for piece in pieces)
    total = engine.summary(engine.merge(engine.merge(first, second), third))
    lines = [column(line) for line in decay_rows([2, 1], x, y)]
    survey, ends = total.survey, np.array([0.0, 4.0]).view(np.int64)
    assert (survey.rows, survey.unclean, survey.extent.tolist()) == (20_000, 0, [ends.tolist()])
    assert_allclose([survey.response, survey.response_squared], [y.sum(), y @ y], rtol=1e-13)
    for j, k in zip(*np.triu_indices(3)):
        high, low = (column([half]).dot(column([1])) for half in total.gram[j, k])
        error = (high + low) / lines[j].dot(lines[k]) - 1
        assert abs(error) < (1e-27 if care == state.IN_PAIRS else 1e-13)


def test_a_solve_from_summaries_is_that_from_rows(decay):
    (engine, data), start = decay, np.array([1.0, 3.0])
    halves = data.take(slice(0, None, 2)), data.take(slice(1, None, 2))

    def summary_for(request):
        return engine.merge(*(engine.summarise(0, 1, request, half) for half in halves))

    found = engine.solve_from(pose(engine), data.spread(50), start, EFFORT, summary_for)
    expected = engine.solve(pose(engine), data, start, EFFORT)
    assert_allclose([found.params, found.stderr], [expected.params, expected.stderr], rtol=1e-10)


def test_each_curve_of_a_batch_is_solved_alone():
    design, y = regression(2, 700)
    engine, spans = linear(2), np.array([[0, 5], [5, 5], [5, 400], [400, 700]])
    data = Chunk(tuple(design), y)
    fits = engine.solve_each(pose(engine), data, np.zeros(2), EFFORT, spans=spans)
    assert fits.has_failed.tolist() == [False, True, False, False]
    for i in (0, 2, 3):
        rows = slice(*spans[i])
        assert_exact(fits[i], exact_fit(map(column, design[:, rows]), y[rows]))


def test_equal_monomials_are_summed_once():
    recipes = [(0, 0), (0, 0), (1, 1), (2, 1)]  # 1, u, u**2 and u**3
    twins = twin_places(Shape(1, [True] * 4, [False] * 4, origins=[0], recipes=recipes))
    places = np.reshape(twins, (5, 5))
    assert places[1, 3] == places[2, 2] != places[2, 3]
    assert len(set(twins)) == 7 + 4 + 1  # powers up to 6; each times the residual; its square


@record
class Part(Record):
    level: "float"
    places: Integers = room("int", "few")


@record
class Whole(Record):
    count: "int"
    is_set: "bool"
    part: Part = inner(Part)
    table: Floats = room("pair", "few", "more")


def test_a_copy_of_a_records_memory_is_a_record_of_its_own():
    sizes = {"few": 2, "more": 3}
    whole = allocate(Whole, sizes)
    assert len(whole.memory) == floats_in(Whole, sizes) == 4 + (2 + 2) + 12
    whole.count, whole.is_set, whole.part.level = 7, True, 0.5
    whole.part.places[:], whole.table[:] = [3, -4], np.arange(12).reshape(2, 3, 2)
    copy = allocate(Whole, sizes, whole.memory.copy())
    whole.memory[:] = 0
    assert (copy.count, copy.is_set, copy.part.level) == (7, True, 0.5)
    assert copy.part.places.tolist() == [3, -4]
    assert copy.memory[copy.table_offset // 8 :].tolist() == list(range(12))
    assert (whole.count, whole.part.level, whole.table.any()) == (0, 0, False)
