"""Put a module together: what was generated for the model, a fit's values, and the solver."""

from __future__ import annotations

import linecache
import math
import re
import textwrap
import weakref
from collections.abc import Iterable, Mapping
from functools import cache
from types import ModuleType
from typing import NamedTuple

from symfit.codegen.blueprint import Blueprint
from symfit.codegen.source.wrapping import WIDTH
from symfit.engine.core.state import UNWEIGHTED
from symfit.files import PACKAGE
from symfit.noise import EQUAL, Noise

# The files of the solver, each after those that it needs while it loads.
_SOLVER = (
    *("jit", "record", "state", "loop", "sweep", "{kind}", "summarise", "response", "losses"),
    *("scoring", "edge", "parts", "products", "few_products", "sample", "shape"),
    *("pairs", "machine", "rows"),
)
# The files that take each kind of step, in the place of "{kind}".
_STEPS = {"centred": ("centred", "centred_solve"), "damped": ("damped", "proposal")}
_INTEGRATOR = (
    *("path", "lanes", "follow", "stepping", "system", "control", "switches", "tableau"),
    *("explicit", "implicit"),
)
_IN_HEAD = {"math", "numpy as np", "njit"}
_RULE = "# " + "=" * (WIDTH - 2)
_IMPORT = re.compile(r"^(?:from (\S+) )?import (\(.*?\)|[^\n]*)\n", re.MULTILINE | re.DOTALL)
# What the generated functions use of the solver, where symfit compiles them by themselves.
_LINKS = """
from symfit.engine.core.machine import local_floats
from symfit.engine.core.pairs import add_product, exact_difference, fma, pair, scaled_pair
from symfit.engine.core.rows import expect_wide_loop, keep_pair, keep_sums
from symfit.engine.core.state import BLOCK, LONG_BLOCK
from symfit.engine.core.machine import after
from symfit.engine.compiled.linked import follow_rows
"""


class Settings(NamedTuple):
    """What a module keeps of the fit that emitted it."""

    fitted: Mapping[str, float] | None = None
    centred: list[float] | None = None
    fixed: Mapping[str, float] = {}
    bounds: Mapping[str, tuple[float, float]] = {}
    origins: Mapping[str, str] = {}
    time_units: Mapping[str, str] = {}
    noise: Noise = EQUAL
    levels: int = 1  # of noise, that the fit estimates


def _number(value: float) -> str:
    return (
        repr(float(value)) if math.isfinite(value) else f"{'-' if value < 0 else ''}np.{abs(value)}"
    )


def _block(opening: str, entries: Iterable[str], closing: str) -> str:
    lines = "".join(f"    {entry}\n" for entry in entries)
    return f"{opening}\n{lines}{closing}" if lines else opening + closing


def _fitted(values: Mapping[str, float] | None) -> str:
    if values is None:
        return "FITTED = None\n"
    entries = (f"{_number(value)},  # {name}" for name, value in values.items())
    return _block("FITTED = np.array([", entries, "])\n")


def _settings(settings: Settings, is_centred: bool) -> str:
    fixed = (f'"{name}": {_number(value)},' for name, value in settings.fixed.items())
    bounds = (f'"{n}": ({_number(a)}, {_number(b)}),' for n, (a, b) in settings.bounds.items())
    origins = (f'"{name}": "{moment}",' for name, moment in settings.origins.items())
    units = (f'"{name}": "{unit}",' for name, unit in settings.time_units.items())
    noise, loss = settings.noise, "None"
    if noise.loss:
        loss = f'"{noise.loss.name}", {noise.loss.tuning}, {_number(noise.bend or 0.0)}'
    lines = [
        _block("HELD = {", fixed, "}"),
        _block("BOUNDS = {", bounds, "}"),
        "# A robust loss, its bend in standard deviations, and its bend if that was given.",
        f"LOSS = {loss}",
        f"IS_WEIGHTED = {noise.weighting != UNWEIGHTED}",
        f"LEVELS = {settings.levels}  # of noise to estimate: one in all, or one for each response",
        "# For a variable that held dates: the moment from which it counts, and in what unit.",
        _block("ORIGINS = {", origins, "}"),
        _block("TIME_UNITS = {", units, "}"),
    ]
    if is_centred:
        entries = (f"{_number(value)}," for value in settings.centred or ())
        curve = _block("np.array([", entries, "])") if settings.centred else "None"
        lines += ["# The fitted curve again, as `exact_row` takes it.", f"CENTRED = {curve}"]
    return "\n".join(lines) + "\n"


def _imports(texts: Iterable[str]) -> str:
    """What the texts import from outside symfit, each name once."""
    found: dict[str, set[str]] = {}
    for module, names in (pair for text in texts for pair in _IMPORT.findall(text)):
        found.setdefault(module, set()).update(re.findall(r"\w+(?: as \w+)?", names))
    lines = [f"import {name}" for name in sorted(found.pop("", ())) if name not in _IN_HEAD]
    for module, names in sorted(found.items()):
        if not module.startswith(("symfit", "__future__")):
            rows = textwrap.wrap(
                ", ".join(sorted(names - _IN_HEAD)), WIDTH - len(f"from {module} import ")
            )
            lines += [f"from {module} import {row.rstrip(',')}" for row in rows]
    return "\n".join(lines)


@cache
def _solver(kind: str, has_states: bool) -> str:
    """The text of the solver's files, each under its docstring as a comment."""
    folder, sections = PACKAGE / "engine" / "core", []
    names = (name for each in _SOLVER for name in (_STEPS[kind] if each == "{kind}" else (each,)))
    texts = [(folder / f"{name}.py").read_text("utf-8") for name in names]
    for name in _INTEGRATOR if has_states else ():
        texts.append((folder.with_name("states") / f"{name}.py").read_text("utf-8"))
    for text in texts:
        _, summary, code = text.split('"""', 2)
        comment = "\n".join(f"# {line}".rstrip() for line in summary.strip().split("\n"))
        sections.append(f"\n\n{_RULE}\n{comment}\n\n{_IMPORT.sub('', code).strip()}\n")
    return (
        f"\n\n{_RULE}\n# The solver: the same for every formula.\n\n{_imports(texts)}\n"
        + "".join(sections)
    )


def assemble(blueprint: Blueprint, settings: Settings) -> str:
    parts, is_centred = blueprint.parts, bool(blueprint.monomials)
    generated = parts.head + _fitted(settings.fitted) + parts.model
    generated += _settings(settings, is_centred) + parts.fit
    solver = _solver("centred" if is_centred else "damped", bool(blueprint.shape.flow))
    return generated + solver + parts.alone


def for_engine(blueprint: Blueprint) -> str:
    """The same generated functions, with the solver imported instead of written out."""
    return blueprint.parts.head + blueprint.parts.model + blueprint.parts.fit + _LINKS


def import_source(source: str, name: str) -> ModuleType:
    """Run generated source as a module."""
    module, filename = ModuleType(name), f"<{name}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    weakref.finalize(module, linecache.cache.pop, filename, None)
    exec(compile(source, filename, "exec"), module.__dict__)
    return module
