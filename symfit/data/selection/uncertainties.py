"""Bind the standard deviations of the variables, and what else a distance from a curve needs."""

from __future__ import annotations

from collections.abc import Sequence

from symfit.data.selection.binding import Binding
from symfit.data.selection.claims import HEADER, Pool
from symfit.data.selection.headers import shown
from symfit.data.selection.melting import Half, Source
from symfit.data.selection.supplied import Supply
from symfit.errors import SymfitError, either, option
from symfit.formula.distance import MAX_JOINT_PARTS, MAX_UNCERTAIN, Distance
from symfit.formula.equation import Equation
from symfit.formula.language.parse import normal_name, parse

_SIGMA_X = option("sigma_x")
# By variable, or by None for the one that needs no name: a column, or the text of a formula.
Claimed = dict[str | None, int | str]


def _example(*names: str) -> str:
    return either(
        python="sigma_x={" + ", ".join(f'"{name}": "COL"' for name in names) + "}",
        command=" ".join(f"--sigma-x {name}=COL" for name in names),
    )


def claim_sigmas(pool: Pool, texts: Sequence[str]) -> Claimed:
    """Before any column is guessed. Several variables may have one column, and so may y."""
    claimed: Claimed = {}
    for text in texts:
        is_list = text.count("=") > 1 and "(" not in text and not pool.headers.named(text)
        for item in text.split(",") if is_list else [text]:
            name, sign, value = (part.strip() for part in item.partition("="))
            is_named = bool(sign) and name.isidentifier() and not pool.headers.named(item)
            key, value = (normal_name(name), value) if is_named else (None, item)
            if key in claimed or (claimed and None in (key, *claimed)):
                remedy = f"Name each variable once, as in {_example('x')}."
                pool.fail(f"Cannot use {_SIGMA_X} {shown(item)!r}.", remedy)
            columns = pool.headers.named(value)
            if len(columns) > 1 or (not columns and value.isdecimal() and int(value)):
                pool.claim(value)  # which refuses it
            claimed[key] = pool.take(columns[0]) if columns else value
    return claimed


def _supply(pool: Pool, binding: Binding, name: str, given: int | str) -> Supply:
    if isinstance(given, int):
        if given in binding.variables or given == binding.response:
            header = shown(pool.columns[given].name)
            pool.fail(f"The column {header!r} is given two jobs.", "Choose one for each.")
        if pool.columns[given].kind == "date":
            remedy = f"Give the errors of {name} as numbers, in the unit in which it is counted."
            pool.fail(f"The column {shown(pool.columns[given].name)!r} holds times.", remedy)
        return Supply.of_column(pool.columns[given].name, given)._replace(is_sigma=True)
    missing = f"There is no column {shown(given)!r}."
    remedy = "Give a header, a position from 1, a number such as 0.5, or a formula of columns."
    try:
        formula = parse(given)
    except SymfitError:
        pool.fail(missing, remedy)
    bound, columns = dict(zip(binding.equation.variables, binding.variables)), []
    for used in formula.names:
        found = [bound[used]] if used in bound else pool.headers.named(used)
        if len(found) != 1 or (found[0] >= 0 and pool.columns[found[0]].kind == "date"):
            pool.fail(f"There is no column {shown(used)!r} of numbers.", remedy)
        columns.append((used, found[0]))
    if (
        formula.statements[1:]
        or formula.response
        or formula.is_implicit
        or formula.model.is_complex
    ):
        pool.fail(missing, remedy)
    supply = Supply(given, given, tuple(columns), is_sigma=True)
    if not columns and not supply.values((), 1)[0] >= 0:
        raise SymfitError(f"{_SIGMA_X} cannot be {given}. It is positive, or 0 for an exact value.")
    return supply


def _by_variable(equation: Equation, claimed: Claimed) -> dict[str, int | str]:
    variables = equation.variables
    if None in claimed:
        if not (equation.is_implicit or len(variables) == 1):
            remedy = f"Name each, as in {_example(*variables[:2])}." if variables else ""
            count = "several variables" if variables else "no variable"
            raise SymfitError(
                f"The formula has {count} for {_SIGMA_X}. {remedy or 'Leave it out.'}"
            )
        return dict.fromkeys(variables, claimed[None])
    for name in claimed.keys() - variables:
        advice = f" For the response, use {option('sigma')}." if name in equation.names else ""
        advice = "" if name in equation.parameters else advice
        raise SymfitError(
            f"{_SIGMA_X} names {name!r}, but the variables are {', '.join(variables)}.{advice}"
        )
    return {name: claimed[name] for name in variables if name in claimed}


def _check_weights(binding: Binding, has_sigmas: bool, is_sigma: bool) -> None:
    equation, is_weighted = binding.equation, binding.weights is not None
    keyword = option("sigma" if is_sigma else "weights")
    if equation.system:
        raise SymfitError(
            f"Differential equations take their times as exact. Leave out {_SIGMA_X}."
        )
    if (binding.weighing and binding.weighing.has_fit) or binding.noise:
        other = option("noise") if binding.noise else f"{keyword} of the fitted value"
        raise SymfitError(
            f"A fit by distance is for normal noise of given sizes, so {_SIGMA_X} and implicit "
            f"curves do not work with {other}. Give the standard deviations as columns or numbers."
        )
    if equation.is_implicit and has_sigmas and is_weighted:
        raise SymfitError(
            f"An implicit curve has no response for {keyword} to describe beside {_SIGMA_X}. "
            f"Give each variable its errors, as in {_example(*equation.variables[:2])}."
        )
    if not (equation.is_implicit or (is_weighted and is_sigma)):
        instead = f" in place of {keyword}, whose scale is open" if is_weighted else " too"
        raise SymfitError(
            f"{_SIGMA_X} weighs the errors in x against those in the response, "
            f"so it needs {option('sigma')}{instead}."
        )


def _of_source(title: str, source: Source) -> Supply:
    if isinstance(source, Half):
        raise SymfitError(
            f"{_SIGMA_X} needs the halves of a complex response in two columns: re + 1j*im = …."
        )
    if isinstance(source, int):
        return Supply.of_column(title, source)
    return Supply(title, repr(source))


def _sigma_of(binding: Binding, part: int, title: str) -> Supply:
    """Of one response, in a form that can be read beside any observation of its row."""
    stack = binding.stack
    assert stack is not None and binding.weights is not None
    if not binding.weights_of_parts:
        return _of_source(title, stack.piles[1][part] if stack.piles[1:] else binding.weights)
    formula, own = binding.weights_of_parts[part], stack.piles[0][part]
    assert isinstance(own, int)
    columns = tuple((name, own if c == binding.response else c) for name, c in formula.columns)
    return Supply(title, formula.formula, columns)


def _whole_rows(binding: Binding, uncertain: int) -> list[Supply]:
    """Beside each observation all those of its row, and their sigmas: 0 for a missing one."""
    stack, supplies = binding.stack, []
    assert stack is not None
    if uncertain > 1 or len(stack.labels) > MAX_JOINT_PARTS:
        raise SymfitError(
            f"With several responses, {_SIGMA_X} takes one variable and {MAX_JOINT_PARTS} "
            "responses at most. Leave out the variables whose errors matter least."
        )
    for part, (label, source) in enumerate(zip(stack.labels, stack.piles[0])):
        pair = _of_source(label, source), _sigma_of(binding, part, f"sigma of {label}")
        gates = tuple(column for each in pair for column in each.sources)
        supplies += [each._replace(gates=gates) for each in pair]
    return supplies


def with_distance(
    pool: Pool, binding: Binding, claimed: Claimed, by: Sequence[int], is_sigma: bool
) -> Binding:
    """For a fit with errors in its variables, or of an implicit curve."""
    equation, stack = binding.equation, binding.stack
    given = _by_variable(equation, claimed)
    _check_weights(binding, bool(given), is_sigma)
    distance = Distance(tuple(given or equation.variables), bool(given))
    if len(distance.uncertain) > MAX_UNCERTAIN:
        raise SymfitError(f"{MAX_UNCERTAIN} variables at most may have errors. Name them fewer.")
    if stack and not equation.selector and HEADER not in by:
        raise SymfitError(
            f"The replicates of a row share one measurement of x, which {_SIGMA_X} would count "
            f"once for each. Fit their mean with its error, or each by {option('by', 'column')}."
        )
    supplies = [_supply(pool, binding, name, each) for name, each in given.items()]
    supplies += _whole_rows(binding, len(given)) if equation.selector else []
    first = stack.column_of(len(stack.piles)) if stack else len(pool.columns)
    first += len(binding.supplies)
    extras = (*binding.extras, *range(first, first + len(supplies)))
    if equation.is_implicit:
        binding = binding._replace(response=first + len(supplies))
        supplies.append(Supply("0", "0"))
    return binding._replace(
        extras=extras, supplies=(*binding.supplies, *supplies), distance=distance
    )
