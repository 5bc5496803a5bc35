"""The generated module's `fit` and `damped_step`. Each module takes seconds to compile."""

import ast
from collections import Counter

import numba
import numpy as np
import pytest
from exact_helpers import exact_fit, powers
from fit_helpers import CUBIC, DECAY, decay
from module_helpers import emitted
from numpy.testing import assert_allclose

import symfit
from symfit.codegen import kernel
from symfit.codegen.source.module import for_engine

FAR = {"a": 1, "k": 3, "c": 0}


def rows(size, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 5, size))
    return x, rng.normal(decay(x, 5, 0.9, 1), 0.1), rng.uniform(0.5, 2, size)


def stamped(size):
    x, y, _ = rows(size)
    return np.round(1.7e9 + 4000 * x), y


def values(fit):
    return list(fit.params.values())


@pytest.mark.parametrize("size", [4, 30, 200_000])
def test_a_cubic_in_timestamps(size):
    x, y = stamped(size)
    module = emitted(symfit.fit(CUBIC, x=x, y=y) if size > 4 else symfit.Model(CUBIC))
    expected = exact_fit(powers(x, 3)[::-1], y).params
    assert_allclose(module.fit(x, y), expected, rtol=1e-11)
    assert_allclose(module.fit(x, y, start=np.ones(4)), expected, rtol=1e-11)


def test_damped_steps_reach_a_cubic_in_timestamps():
    x, y = stamped(30)
    module, p = emitted(symfit.fit(CUBIC, x=x, y=y)), np.ones(4)
    for damping in (1.0, 0.01, 0.0, 0.0, 0.0):
        p = module.damped_step(p, x, y, damping)
    assert_allclose(p, exact_fit(powers(x, 3)[::-1], y).params, rtol=1e-10)


@pytest.mark.parametrize("size", [50, 5000, 100_000])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (DECAY, {}),
        (DECAY, {"fix": {"c": 0.9}}),
        (DECAY, {"bounds": {"k": (1, 4), "a": (0, 100)}}),
        (DECAY, {"robust": "huber"}),
        (DECAY, {"robust": "cauchy", "robust_scale": 0.3}),
        (DECAY, {"weights": True}),
        (DECAY, {"sigma": True, "robust": "soft_l1"}),
        (CUBIC, {"fix": {"b": 6}, "bounds": {"m1": (0, 1)}}),
        (CUBIC, {"weights": True, "robust": "huber"}),
    ],
    ids=str,
)
def test_fit_gives_the_fitted_values(model, options, size):
    x, y, weights = rows(size)
    y[::17] += 2 * ("robust" in options)
    given = {"weights": weights, "sigma": weights**-0.5}
    fit = symfit.fit(model, x=x, y=y, **{k: given.get(k, v) for k, v in options.items()})
    module, weights = emitted(fit), weights if fit.noise.column else None
    assert_allclose(module.fit(x, y, weights=weights), values(fit), rtol=1e-10)
    start = FAR if model == DECAY else np.ones(4)
    assert_allclose(module.fit(x, y, start, weights), values(fit), rtol=1e-9)


@pytest.mark.parametrize("options", [{}, {"robust": "huber"}])
def test_one_group_keeps_what_it_shares(options):
    x, y, _ = rows(50)
    curves = np.array([y, y + 3 * np.exp(-2 * x)])
    fit = symfit.fit_many(DECAY, x=x, y=curves, shared="k", **options)[1]
    assert_allclose(emitted(fit).fit(x, curves[1]), values(fit), rtol=1e-7)


@pytest.mark.parametrize("model", [CUBIC, DECAY])
def test_overloads_at_an_end_and_in_the_middle(model):
    x = np.linspace(0, 10, 60)
    y = np.random.default_rng(0).normal(decay(x, 5, 0.4, 1), 0.1)
    y[:8], y[40] = 1e300, -9.9e37
    fit = symfit.fit(model, x=x, y=y, robust="huber")
    assert fit.outcome.robust_scale < 0.3
    assert_allclose(emitted(fit).fit(x, y), values(fit), rtol=1e-10)


def test_new_rows_with_gaps_and_zero_weights():
    x, y, weights = rows(50)
    module = emitted(symfit.fit(CUBIC, x=x, y=y))
    x, y, weights = rows(300, seed=1)
    x[3], y[299], weights[5], weights[6] = np.nan, np.nan, 0, np.nan
    kept = np.delete([x, y, weights], [3, 5, 6, 299], axis=1)
    expected = exact_fit(powers(kept[0], 3)[::-1], *kept[1:]).params
    assert_allclose(module.fit(x, y, weights=weights), expected, rtol=1e-12)


def test_masked_rows_are_left_out_as_symfit_leaves_them():
    x, y, _ = rows(50)
    y[7] = -999
    masked = np.ma.masked_equal(y, -999)
    fit = symfit.fit(CUBIC, x=x, y=masked)
    assert fit.n == 49
    assert_allclose(emitted(fit).fit(x, masked), values(fit), rtol=1e-10)


def test_lists_and_strided_read_only_and_unaligned_arrays():
    x, y = stamped(300)
    module, expected = emitted(symfit.Model(CUBIC)), exact_fit(powers(x, 3)[::-1], y).params
    both = np.column_stack([x, y])
    both.flags.writeable = False
    packed = np.rec.fromarrays([np.zeros(300, "i1"), x, y])
    for data in (both[::-1].T, (x.astype(int), list(y)), (packed.f1, packed.f2)):
        assert_allclose(module.fit(*data), expected, rtol=1e-11)


def test_dates():
    x, y, _ = rows(40)
    days = np.datetime64("2024-03-01") + (24 * x).astype("timedelta64[h]")
    days[9] = np.datetime64("NaT", "D")
    fit = symfit.fit(CUBIC, x=days, y=y)
    assert_allclose(emitted(fit).fit(days, y), values(fit), rtol=1e-10)


def test_dates_are_refused_by_a_fit_of_numbers():
    x, y, _ = rows(40)
    module = emitted(symfit.fit(CUBIC, x=x, y=y))
    with pytest.raises(ValueError, match="x held numbers in the fit"):
        module.predict(np.datetime64("2024-03-01"))


def test_a_transformed_response():
    x, y, _ = rows(400)
    module = emitted(symfit.fit("log(y) = a + b*x", x=x, y=y))
    assert_allclose(module.fit(x, y), exact_fit(powers(x, 1), np.log(y)).params, rtol=1e-12)
    with pytest.raises(ValueError, match="not finite"):
        module.fit(x, y - 2)


def test_a_module_without_data_needs_only_the_nonlinear_starts():
    x, y, _ = rows(50)
    expected = values(symfit.fit(DECAY, x=x, y=y))
    module = emitted(symfit.Model(DECAY))
    assert_allclose(module.fit(x, y, {"k": 2}), expected, rtol=1e-10)
    with pytest.raises(ValueError, match="start for k"):
        module.fit(x, y)


def test_what_fit_cannot_do_is_named():
    x, y, weights = rows(50)
    module = emitted(symfit.fit(DECAY, x=x, y=y))
    for cause, arguments in [
        ("one length", (x[1:], y)),
        ("fewer usable rows", (x[:2], y[:2])),
        ("fewer usable rows", (x[:0], y[:0])),
        ("fewer usable rows", (x, y * np.nan)),
        ("infinity", (x, np.append(y[1:], np.inf))),
        ("negative", (x, y, None, -weights)),
        ("one weight for each row", (x, y, None, weights[1:])),
        ("each of PARAMETERS", (x, y, [1, 2])),
        ("start names 'q'", (x, y, {"q": 1})),
        ("not finite at the start", (x, y, {"k": -1000})),
    ]:
        with pytest.raises(ValueError, match=cause):
            module.fit(*arguments)
    with pytest.warns(UserWarning, match="cannot separate"):
        module.fit(0 * x + 1, y)
    with pytest.raises(ValueError, match="was weighted"):
        emitted(symfit.fit(DECAY, x=x, y=y, sigma=weights)).fit(x, y)
    with pytest.warns(symfit.FitWarning, match="jump"):
        jump = symfit.fit("where(x < t, a, b)", x=x, y=y)
    with pytest.raises(ValueError, match="move t"):
        emitted(jump).fit(x, y)


def test_loss_gradient_and_steps_are_the_textbook_ones():
    x, y, _ = rows(600)  # more than one block
    module, p = emitted(symfit.fit(CUBIC, x=x, y=y)), np.array([0.1, -0.2, 0.3, 1.0])
    design = np.vander(x, 4)
    residuals = y - design @ p
    gradient, normal = -2 * residuals @ design, design.T @ design
    assert module.loss(p, x, y) == pytest.approx(residuals @ residuals, rel=1e-13)
    assert module.gradient(p, x, y) == pytest.approx(gradient, rel=1e-13)
    assert module.step(p, x, y, 1e-6) == pytest.approx(p - 1e-6 * gradient, rel=1e-13)
    move = np.linalg.solve(normal + 0.3 * np.diag(np.diag(normal)), -gradient / 2)
    assert module.damped_step(p, x, y, 0.3) == pytest.approx(p + move, rel=1e-11)
    assert p.tolist() == [0.1, -0.2, 0.3, 1.0]


def test_weighted_damped_steps_inside_a_users_own_function():
    x, y, weights = rows(600)
    fit = symfit.fit(DECAY, x=x, y=y, weights=weights)
    module = emitted(fit)
    damped_step = module.damped_step

    @numba.njit
    def solve(p, x, y, weights):
        for i in range(30):
            p = damped_step(p, x, y, 0.1**i, weights)
        return p

    p = solve(np.array([4.0, 1.5, 0]), x, y, weights)
    assert_allclose(p, values(fit), rtol=1e-10)
    assert module.loss(p, x, y, weights) == pytest.approx(fit.sse, rel=1e-12)
    assert module.step(p, x, y, 1e-3, weights) == pytest.approx(p, rel=1e-11)


@pytest.mark.parametrize(
    ("model", "curve"),
    [
        (DECAY, decay),
        ("a*x**2 + b*x + c", lambda x, a, b, c: a * x**2 + b * x + c),
        ("a*x**b + c", lambda x, a, b, c: a * x**b + c),
        ("a*log(x) + sin(b*x) + c", lambda x, a, b, c: a * np.log(x) + np.sin(b * x) + c),
        ("where(x < a, b, c)", lambda x, a, b, c: np.where(x < a, b, c)),
        ("max(x, a) + abs(x - b)*c", lambda x, a, b, c: np.maximum(x, a) + abs(x - b) * c),
    ],
)
def test_the_model_at_an_array_gives_its_values_or_raises(model, curve):
    p, x = np.array([2, 0.5, 1]), np.array([1.0, 2.5, 3])
    module = symfit.Model(model).module
    assert module.model(p, 2.5) == pytest.approx(curve(2.5, *p), rel=1e-14)
    try:
        found = module.model(p, x)
    except (TypeError, numba.TypingError):
        found = module.predict(x, p)
    assert found.shape == (3,)
    assert_allclose(found, curve(x, *p), rtol=1e-14)


EVERY_FUNCTION = (
    "a*(exp(k*x) + expm1(x) + log(x) + log1p(x) + log2(x) + log10(x) + sin(x) + cos(x) + sinh(x)"
    " + cosh(x) + tanh(x) + atan(x) + erf(x) + erfc(x) + cbrt(x) + x**k + abs(x) + min(x, k)"
    " + max(x, k) + where(x < 1, k, 0))"
)


@pytest.mark.parametrize(
    "model", [CUBIC, f"log(y) = {EVERY_FUNCTION}", EVERY_FUNCTION.replace("k", "1.7") + " + b"]
)
def test_no_name_of_a_module_is_defined_twice(model):
    defined, imported = Counter(), set()
    for node in ast.parse(symfit.Model(model).source).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined[node.name] += node.name != "_"
        elif isinstance(node, ast.Import | ast.ImportFrom):
            origin = getattr(node, "module", None)
            imported |= {(name.asname or name.name, origin) for name in node.names}
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                names = [n for n in ast.walk(target) if isinstance(n, ast.Name)]
                defined.update(n.id for n in names if isinstance(n.ctx, ast.Store))
    defined.update(name for name, _ in imported)
    assert defined["fit"] == 1
    assert [name for name, count in defined.items() if count > 1] == []


@pytest.mark.parametrize("model", [CUBIC, DECAY])
def test_the_runtime_compiles_the_modules_own_functions(model):
    def functions(source):
        nodes = ast.parse(source).body
        return {n.name: ast.dump(n) for n in nodes if isinstance(n, ast.FunctionDef)}

    model = symfit.Model(model)
    run = functions(for_engine(kernel.blueprint_of(model.equation)))
    assert {"fold_rows", "fill_lines", "derivatives"} <= run.keys()
    assert run.items() <= functions(model.source).items()


def test_a_change_to_the_generated_pass_changes_the_fit(monkeypatch):
    def doubled(blueprint):
        assert "weighted_row(p, x[i], y[i]," in for_engine(blueprint)
        return for_engine(blueprint).replace("(p, x[i], y[i],", "(p, x[i], 2*y[i],")

    monkeypatch.setattr(kernel, "for_engine", doubled)
    x = np.linspace(0, 5, 30)
    fit = symfit.fit("twice*exp(-k*x)", x=x, y=3 * np.exp(-x), start={"twice": 1, "k": 2})
    assert fit.params == pytest.approx({"twice": 6, "k": 1}, rel=1e-10)
