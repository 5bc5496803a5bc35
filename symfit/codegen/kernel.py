"""Get a model's source and machine code: from this process, from the cache, or by building them."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Sequence
from functools import cache as remembered
from functools import lru_cache, partial
from types import ModuleType
from typing import Any, TypeVar

from symfit.codegen.blueprint import Blueprint, Parts
from symfit.codegen.machine import cache, native
from symfit.codegen.source.module import Settings, assemble, for_engine, import_source
from symfit.engine import tasks
from symfit.engine.calls import Engine
from symfit.engine.core.shape import Shape
from symfit.errors import SymfitError
from symfit.files import PACKAGE, TEMPLATES
from symfit.formula.distance import own_distance
from symfit.formula.equation import Equation
from symfit.formula.likelihood import Likelihood
from symfit.formula.structure.shaped import shaped
from symfit.progress import status_line
from symfit.waiting import wait_for

# Models kept loaded. Each takes about half a megabyte, and a millisecond to load again.
KEPT_MODELS = 64
Built = TypeVar("Built")


def _in_background(builders: Sequence[Callable[[], Built]]) -> list[Built]:
    """Run builders side by side, while this thread shows a status line and listens for Ctrl-C."""
    from symfit.codegen.machine import compiler

    results: list[Any] = [None] * len(builders)

    def build(index: int) -> None:
        try:
            results[index] = builders[index]()
        except BaseException as error:
            results[index] = error

    threads = [threading.Thread(target=build, args=(i,), daemon=True) for i in range(len(results))]
    try:
        with status_line("Compiling; later runs will not need to"):
            for thread in threads:
                thread.start()
            for thread in reversed(threads):
                wait_for(thread)
                for failure in (result for result in results if isinstance(result, BaseException)):
                    raise failure
    except KeyboardInterrupt:
        compiler.abandon()
        raise
    return results


def _compile(request: dict[str, Any]) -> bytes:
    from symfit.codegen.machine import compiler

    return compiler.build_functions(request) if request else compiler.build_engine()


def _code_name(kind: str, *causes: object) -> str:
    ours = cache.fingerprint(PACKAGE / "engine", PACKAGE / "codegen/machine")
    return f"{kind}_{cache.name_for(ours, cache.version('numba'), native.processor(), *causes)}.o"


def _blueprint_name(equation: Equation, likelihood: Likelihood | None, centred: bool) -> str:
    folders = (PACKAGE / folder for folder in ("formula", "codegen/source", "engine"))
    ours = cache.fingerprint(*folders, TEMPLATES), cache.version("sympy")
    places = [response.place for response in equation.responses]
    model = str(equation), equation.variables, equation.parameters, places, likelihood, centred
    return f"model_{cache.name_for(model, ours, Blueprint._fields, Parts._fields)}.json"


def _render(equation: Equation, likelihood: Likelihood | None, centred: bool) -> bytes:
    from symfit.codegen.source.render import render

    try:
        return json.dumps(render(equation, likelihood, centred)).encode()
    except RecursionError:
        raise SymfitError("The formula is nested too deeply for SymPy. Flatten it.") from None


def _decoded(content: bytes) -> Blueprint:
    parts, shape, *rest = json.loads(content)
    return Blueprint(Parts(*parts), Shape(*shape), *rest)


@lru_cache(maxsize=KEPT_MODELS)
def blueprint_of(
    equation: Equation, likelihood: Likelihood | None = None, centred: bool = True
) -> Blueprint:
    """With `centred`, a model that is linear in its parameters is solved in centred monomials."""
    name = _blueprint_name(equation, likelihood, centred)
    build = partial(cache.fetch, name, partial(_render, equation, likelihood, centred))
    return _decoded(cache.read(name) or _in_background([build])[0])


def _functions(
    blueprint: Blueprint, names: list[str], interleave: int
) -> tuple[str, Callable[[], bytes]]:
    request = {
        "source": for_engine(blueprint),
        "names": names,
        "variables": blueprint.shape.variables,
        "interleave": interleave,
    }
    return _code_name(names[0], request), partial(_compile, request)


def _pass_of(blueprint: Blueprint) -> tuple[str, Callable[[], bytes]]:
    names = ["fill_lines", "fold_rows"]
    names += ["transform_rows"] if blueprint.shape.is_transformed else []
    names += [name for name in tasks.OF_STATES if f"\ndef {name}(" in blueprint.parts.model]
    return _functions(blueprint, names, blueprint.interleave)


@remembered
def _engine_code() -> native.Code:
    return native.Code(cache.fetch(_code_name("engine"), partial(_compile, {})))


def _compile_integrator() -> bytes:
    from symfit.codegen.machine import compiler

    return compiler.build_integrator()


@remembered
def _integrator_code() -> native.Code:
    return native.Code(cache.fetch(_code_name("integrator"), _compile_integrator))


def _lacking(equation: Equation) -> list[Callable[[], Any]]:
    """The builders of what all such models share, and which is not compiled yet."""
    needed = {"engine": _engine_code} | (
        {"integrator": _integrator_code} if equation.system else {}
    )
    return [
        build
        for name, build in needed.items()
        if not (build.cache_info().currsize or cache.read(_code_name(name)))
    ]


class Kernel:
    """A model's compiled pass over the rows, with the engine that drives it."""

    def __init__(self, equation: Equation, likelihood: Likelihood | None, centred: bool) -> None:
        name = _blueprint_name(equation, likelihood, centred)

        def build() -> tuple[Blueprint, bytes]:
            from symfit.codegen.machine import compiler

            compiler.warm_up()
            blueprint = _decoded(cache.fetch(name, partial(_render, equation, likelihood, centred)))
            return blueprint, cache.fetch(*_pass_of(blueprint))

        stored = cache.read(name)
        blueprint = _decoded(stored) if stored else None
        content = cache.read(_pass_of(blueprint)[0]) if blueprint else None
        if blueprint is None or content is None:
            blueprint, content = _in_background([*_lacking(equation), build])[-1]
        elif builders := _lacking(equation):
            _in_background(builders)
        self.blueprint, code = blueprint, native.Code(content)
        generated = {name: code.address(name) for name in tasks.LINKED}
        # Threads that race each load the shared code, and only one copy is remembered.
        kind, shared = Engine, [_engine_code()]
        if equation.system:
            from symfit.engine.integrating import IntegratingEngine as kind

            shared.append(_integrator_code())
            generated[tasks.INTEGRATOR] = shared[1].address(tasks.INTEGRATOR)
        entry = shared[0].address(tasks.ENTRY)
        self.engine = kind(blueprint.shape, entry, generated, (code, *shared))
        self.is_centred = bool(blueprint.monomials)


@lru_cache(maxsize=KEPT_MODELS)
def kernel_of(equation: Equation, likelihood: Likelihood | None, centred: bool) -> Kernel:
    if not centred:
        usual = kernel_of(equation, likelihood, True)
        if not usual.is_centred:
            return usual
    return Kernel(equation, likelihood, centred)


@lru_cache(maxsize=KEPT_MODELS)
def descent_of(equation: Equation, likelihood: Likelihood | None) -> native.Code:
    """The module's `descend`."""
    name, build = _functions(blueprint_of(equation, likelihood), ["descend"], 1)
    return native.Code(cache.read(name) or _in_background([partial(cache.fetch, name, build)])[0])


def source_of(equation: Equation) -> str:
    settings = Settings(bounds=shaped(equation).limits, levels=len(equation.responses))
    return assemble(blueprint_of(equation, own_distance(equation)), settings)


@lru_cache(maxsize=KEPT_MODELS)
def module_of(equation: Equation) -> ModuleType:
    source = source_of(equation)
    return import_source(source, f"symfit_model_{cache.name_for(source)}")
