"""Get a model's source and machine code: from this process, from the cache, or by building them."""

from __future__ import annotations

import ctypes
import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import lru_cache, partial
from types import ModuleType
from typing import Any, TypeVar

from symfit.codegen import cache, native
from symfit.codegen.blueprint import BasisTables, Blueprint
from symfit.errors import SymfitError
from symfit.formula.equation import Equation
from symfit.progress import status_line

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_addresses: dict[str, int] = {}
Built = TypeVar("Built")


def _in_background(builders: Mapping[str, Callable[[], Built]]) -> dict[str, Built]:
    """Run builders side by side, while this thread shows a status line and listens for Ctrl-C."""
    results: dict[str, Any] = {}

    def build(name: str) -> None:
        try:
            results[name] = builders[name]()
        except BaseException as error:
            results[name] = error

    threads = [threading.Thread(target=build, args=(name,), daemon=True) for name in builders]
    try:
        with status_line("Compiling; later runs will not need to"):
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
    except KeyboardInterrupt:
        native.abandon_compiling()
        raise
    for result in results.values():
        if isinstance(result, BaseException):
            raise result
    return results


def _load(builders: Mapping[str, Callable[[], bytes]]) -> list[int]:
    codes = {name: cache.read(name) for name in builders if name not in _addresses}
    missing = [name for name, code in codes.items() if code is None]
    if missing:
        codes |= _in_background(
            {name: partial(cache.fetch, name, builders[name]) for name in missing}
        )
    _addresses.update({name: native.load(code) for name, code in codes.items() if code})
    return [_addresses[name] for name in builders]


@lru_cache(maxsize=256)
def blueprint_of(equation: Equation) -> Blueprint:
    ours = cache.fingerprint(cache.PACKAGE / "formula", cache.PACKAGE / "codegen", cache.TEMPLATES)
    name = "model_" + cache.name_for(str(equation), equation.variables, ours, _engine_fingerprint())
    source, stored = cache.read(f"{name}.py"), cache.read(f"{name}.json")
    if source is None or stored is None:
        blueprint = _in_background({name: partial(_render, equation)})[name]
        facts = {key: value for key, value in asdict(blueprint).items() if key != "source"}
        cache.write(f"{name}.py", blueprint.source.encode())
        cache.write(f"{name}.json", json.dumps(facts).encode())
        return blueprint
    facts = json.loads(stored)
    facts["basis"] = facts["basis"] and BasisTables(**facts["basis"])
    return Blueprint(source.decode(), **facts)


def _render(equation: Equation) -> Blueprint:
    from symfit.codegen.render import render

    try:
        return render(equation)
    except RecursionError:
        raise SymfitError("The formula is nested too deeply for SymPy. Flatten it.") from None


def _engine_fingerprint() -> str:
    return cache.fingerprint(cache.PACKAGE / "engine", cache.PACKAGE / "codegen" / "native.py")


def _function(blueprint: Blueprint, function: str) -> dict[str, Callable[[], bytes]]:
    name = cache.name_for(blueprint.source, _engine_fingerprint(), native.processor())
    build = partial(native.compile_function, blueprint.source, function, blueprint.variables)
    return {f"{function}_{name}.o": build}


class Kernel:
    """A model's compiled kernel, with the engine that drives it. It pickles as its source."""

    def __init__(self, blueprint: Blueprint, centred: bool) -> None:
        self.blueprint = blueprint
        self.basis = blueprint.basis if centred else None
        self.parameters = len(blueprint.is_linear)
        self.terms = len(self.basis.monomials) if self.basis else self.parameters
        kind = "linear" if self.basis else "nonlinear"
        name = f"engine_{kind}_{cache.name_for(_engine_fingerprint(), native.processor())}.o"
        builders = _function(blueprint, "fill_terms" if self.basis else "fill_rows")
        self.fill, entry = _load(builders | {name: partial(native.compile_engine, kind)})
        self.entry = _ENTRY(entry)
        self.idle: list[Any] = []  # workspaces, which cost more to set up than a small fit

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.blueprint, self.basis is not None)


_kernels: dict[tuple[str, bool], Kernel] = {}


def _received(blueprint: Blueprint, centred: bool) -> Kernel:
    key = (blueprint.source, centred)
    return _kernels.get(key) or _kernels.setdefault(key, Kernel(blueprint, centred))


def kernel_of(equation: Equation, centred: bool = True) -> Kernel:
    """With `centred`, a model that is linear in its parameters gets the centred kernel."""
    blueprint = blueprint_of(equation)
    return _received(blueprint, centred and blueprint.basis is not None)


@lru_cache(maxsize=256)
def descent_of(equation: Equation) -> int:
    """The address of the module's `descend`."""
    return _load(_function(blueprint_of(equation), "descend"))[0]


@lru_cache(maxsize=256)
def module_of(equation: Equation) -> ModuleType:
    source = blueprint_of(equation).source
    return native.import_source(source, f"symfit_model_{cache.name_for(source)}")
