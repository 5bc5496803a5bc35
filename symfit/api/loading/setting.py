"""What a saved file says of all its curves: the model, the noise, the limits and the columns."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, get_args

from symfit.api.loading.fields import Damage, Fields
from symfit.data.cells.units import MICROSECONDS_IN
from symfit.data.rows.origins import Origin, Origins
from symfit.data.selection.binding import Binding
from symfit.data.selection.melting import Half, Source, Stack, column_in
from symfit.data.selection.supplied import Supply
from symfit.data.selection.wrappers import ROW_NUMBER
from symfit.data.table import TIME_UNITS, Column, Style, Timing
from symfit.formula.distance import MAX_JOINT_PARTS, MAX_UNCERTAIN, Distance, own_distance
from symfit.formula.equation import Equation, make_equation
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import unparse
from symfit.formula.likelihood import FIT, Weighing
from symfit.inference.estimate import Labels
from symfit.noise import LOSSES, NAMED, Noise, choose_noise, with_distance, with_weighing
from symfit.solve.options import make_problem
from symfit.solve.problem import Problem

# In microseconds: 70,000 years, so that the sum of two such moments is still a date.
_LATEST = 2**61


class Setting(NamedTuple):
    problem: Problem
    labels: Labels
    order: list[int]  # the file's place of each parameter
    notes: tuple[str, ...]  # that hold for every curve


class Columns(list[Column]):
    """The columns that a fit used, as if they were its whole table."""

    def place(self, column: Column) -> int:
        if column not in self:
            self.append(column)
        return self.index(column)

    def named(self, header: str) -> int:
        return self.place(Column(header, "number"))


def equation_of(
    text: str, variables: tuple[str, ...], parameters: tuple[str, ...], places: tuple[int, ...]
) -> Equation:
    """Through the parser, like any formula. With no places, the responses are the usual ones."""
    count = len(parse(text).statements)
    if len(set(variables)) < len(variables) or not all(0 <= place < count for place in places):
        raise Damage("its variables or responses do not suit its model")
    equation = make_equation(text, variables, "e" in parameters, tuple(sorted({*places})) or None)
    if sorted(parameters) != sorted(equation.parameters) or equation.variables != variables:
        raise Damage(f"its model has other parameters: {', '.join(equation.parameters)}")
    if equation.is_auto:
        raise Damage("its model leaves a count open")
    return equation


def headers_of_groups(head: Fields) -> tuple[str, ...]:
    if isinstance(head.values.get("by"), list):
        return head.texts("by")
    return (head.text("by"),) if head.has("by") else ()


def _column(fields: Fields) -> Column:
    column = Column(fields.text("header"), "number", unit=fields.text("unit"))
    column = column._replace(converted_to=fields.choice("converted_to", ("", *MICROSECONDS_IN)))
    if not fields.has("time"):
        return column
    time = fields.child("time")
    timing = Timing(
        time.choice("style", get_args(Style)),
        time.count("epoch", -_LATEST, _LATEST),
        time.choice("unit", TIME_UNITS),
        time.choice("times", (None, "hm", "ms")),
    )
    return column._replace(kind="date", timing=timing)


def _variables(entries: list[Fields], columns: Columns) -> tuple[tuple[int, ...], Origins]:
    places, origins = [], {}
    for variable, entry in enumerate(entries):
        column = _column(entry.child("column")) if entry.has("column") else None
        places.append(ROW_NUMBER if column is None else columns.place(column))
        if column and column.kind == "date":
            if not abs(start := entry.number("start")) <= _LATEST:
                entry.refuse("start", "a moment in microseconds")
            day_first = entry.choice("day_first", (None, True, False))
            dawn = entry.size("dawn") if entry.has("dawn") else 0.0
            origins[variable] = Origin(start, column.timing, day_first, dawn)
    return tuple(places), origins


def _weighing(fields: Fields, equation: Equation, texts: list[str], is_sigma: bool) -> Weighing:
    """Generated code is made from this, so only what the parser has read goes on."""
    formula, others = parse(fields.text("text")), fields.texts("columns")
    tree, own = formula.model, {FIT, *equation.columns, equation.response_name}
    if formula.statements[1:] or formula.response or tree.is_complex:
        fields.refuse("text", "one real expression")
    if sorted(others) != sorted(set(tree.names) - own) or equation.names.intersection(others):
        fields.refuse("columns", "the other names in that formula")
    uses = tuple(map(bool, fields.entries("parts_use_columns", len(texts))))
    if any(uses) != bool(others):
        fields.refuse("parts_use_columns", "true for the parts that do")
    return Weighing(tuple(texts), unparse(tree), others, uses, FIT in tree.names, is_sigma)


def _distance(entries: list[Fields], equation: Equation, given: str | None) -> Distance | None:
    names = tuple(entry.choice("name", equation.variables) for entry in entries)
    distance = Distance(names) if names else own_distance(equation)
    if distance and (
        len(set(names)) < len(names)
        or len(distance.uncertain) > MAX_UNCERTAIN
        or len(equation.parts) > MAX_JOINT_PARTS
        or not (equation.is_implicit or given == "sigma")
    ):
        raise Damage("saved.noise.sigma_x does not suit its model")
    return distance


def _noise(fields: Fields, equation: Equation, parts: list[Fields]) -> Noise:
    given = fields.choice("given", (None, "sigma", "weights", "trials"))
    sigma, weights, trials = (given == each or None for each in ("sigma", "weights", "trials"))
    noise = choose_noise(
        sigma,
        weights,
        fields.choice("robust", (None, *LOSSES)),
        float(fields.finite("robust_scale")) if fields.has("robust_scale") else None,
        fields.choice("pooled", (True, False)),
        fields.choice("name", (None, *NAMED)),
        trials,
    )
    if fields.has("formula") and given:
        texts = [part.text("weighted_by") for part in parts]
        noise = with_weighing(
            noise, _weighing(fields.child("formula"), equation, texts, bool(sigma))
        )
    distance = _distance(fields.children("sigma_x"), equation, given)
    return with_distance(noise, distance, equation) if distance else noise


def _binding(
    saved: Fields, problem: Problem, columns: Columns, variables: tuple[int, ...]
) -> Binding:
    equation, noise, parts = problem.equation, problem.noise, saved.children("parts")
    observed: list[Source] = []
    for part in parts:
        place, half = columns.place(_column(part.child("column"))), part.values.get("half")
        observed.append(Half(place, part.choice("half", ("real", "imag"))) if half else place)
    weights = [columns.named(part.text("weighted_by")) for part in parts if noise.column]
    piles = (tuple(observed), tuple(weights))[: 1 + bool(weights)]
    names, errors = tuple(p.name for p in equation.parts), saved.child("noise").children("sigma_x")
    return Binding(
        equation,
        variables,
        column_in(observed[0]) or 0,
        weights[0] if weights else None,
        (),
        Stack(len(columns), names, piles, are_replicates=False) if equation.selector else None,
        supplies=tuple(Supply(each.text("header"), "", is_sigma=True) for each in errors),
        distance=noise.distance,
        noise=noise.name,
        weighing=noise.weighing,
    )


def _problem(saved: Fields, equation: Equation) -> Problem:
    noise = _noise(saved.child("noise"), equation, saved.children("parts", len(equation.parts)))
    fixed, bounds = saved.child("fixed"), saved.child("bounds")
    for name in bounds.values:
        bounds.array(name, 2)
    held = {name: fixed.number(name) for name in fixed.values}
    return make_problem(equation, noise, held, bounds.values)


def labels_of(
    head: Fields, binding: Binding, columns: Columns, origins: Origins, paths: tuple[Path, ...]
) -> Labels:
    binding = binding._replace(by=tuple(map(columns.named, headers_of_groups(head))))
    left_out = head.count("left_out") if head.has("left_out") else 0
    return Labels(tuple(columns), binding, (), paths, origins, left_out)


def saved_setting(head: Fields, first: Fields, paths: tuple[Path, ...]) -> Setting:
    """`first` is the record of any curve, and `head` the whole file."""
    saved, columns = head.child("saved"), Columns()
    entries, parameters = saved.children("variables"), saved.texts("parameters")
    places = saved.counts("responses", max(len(saved.entries("responses")), 1))
    names = tuple(entry.text("name") for entry in entries)
    equation = equation_of(first.text("model"), names, parameters, tuple(places.tolist()))
    problem, (variables, origins) = _problem(saved, equation), _variables(entries, columns)
    labels = labels_of(head, _binding(saved, problem, columns, variables), columns, origins, paths)
    order = list(map(parameters.index, equation.parameters))
    return Setting(problem, labels, order, saved.texts("notes"))
