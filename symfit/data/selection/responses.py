"""Match the statements of a model to the columns that they describe."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

from symfit.data.selection.claims import Pool, Selectors, column_option
from symfit.data.selection.headers import shown
from symfit.data.selection.melting import Half, Source, Stack
from symfit.errors import SymfitError, either, option
from symfit.formula.equation import Equation
from symfit.formula.language.parse import Formula, normal_name
from symfit.formula.language.responses import is_surely_response, refuse_statement


class Responses:
    """The columns that left sides name, in a model that is more than one real statement."""

    def __init__(self, formula: Formula, pool: Pool) -> None:
        self.formula, self.pool = formula, pool
        self.columns: dict[str, int] = {}
        is_plain = len(formula.statements) == 1 and not formula.model.is_complex
        lefts = [] if is_plain else [each.left for each in formula.statements if each.left]
        self.names = [name for left in lefts for name in left.names]

    @property
    def complex_columns(self) -> list[int]:
        """Those left that a complex formula could describe."""
        left = self.pool.left if self.formula.model.is_complex else ()
        return [column for column in left if self.pool.columns[column].is_complex]

    def match_headers(self) -> None:
        """Before the variables are, but without taking one whose name differs only in case."""
        pool = self.pool
        for statement in self.formula.statements if self.names else ():
            is_sure = is_surely_response(statement)
            for name in statement.left.names if statement.left else ():
                if name in self.columns:
                    continue
                column = pool.find(name, any_case=False)
                if column is None and (is_sure or len(name) > 1):
                    column = pool.find(name)
                    names = self.formula.names
                    if column is not None and any(pool.is_named(column, n, False) for n in names):
                        column = None
                if column is not None:
                    self.columns[name] = pool.take(column)
                elif is_sure:
                    remedy = f"Choose one with {column_option(name, 'COLUMN')}."
                    pool.fail(f"No column matches {name}.", remedy)

    def places(self, is_last_chosen: bool) -> tuple[int, ...]:
        """The statements that are responses. The last one is, if it must be or no other is."""
        statements = self.formula.statements
        found = [i for i, s in enumerate(statements) if s.left and s.left.names[0] in self.columns]
        if is_last_chosen or not found or statements[-1].left is None:
            found.append(len(statements) - 1)
        return tuple(dict.fromkeys(found))

    def refuse_constants(self, variables: Collection[str]) -> None:
        for statement in self.formula.statements if self.formula.statements[1:] else ():
            if statement.name in self.columns and not set(statement.value.names) & set(variables):
                problem = (
                    f"{statement.name} has no variable, but a column has that name, so it could "
                    "be a definition or a response. Rename it, or add the missing variable."
                )
                raise refuse_statement(self.formula, statement, problem)

    def sources(self, equation: Equation, last: Sequence[int]) -> list[Source]:
        """One for each part. `last` holds the last statement's columns, if no header gave them."""
        if len(last) > 1:
            self.pool.fail(
                "A model with several responses, or a complex one, takes one column for each.",
                "Put the replicates in rows of their own.",
            )
        sources: list[Source] = []
        for response in equation.responses:
            columns = [self.columns.get(name, last[0]) for name in response.left.names]
            if response.curve.is_complex and len(columns) == 1:
                self._check_complex(equation, response.place, columns[0])
                sources += [Half(columns[0], "real"), Half(columns[0], "imag")]
            else:
                sources += columns
        return sources

    def _check_complex(self, equation: Equation, place: int, column: int) -> None:
        if not (self.pool.columns[column].is_complex or self.pool.columns[column].kind == "text"):
            problem = (
                f"The formula is complex, but the column {shown(self.pool.columns[column].name)!r} "
                "is real. Name two columns, as in re + 1j*im = …, or fit its real(…) or abs(…)."
            )
            raise refuse_statement(self.formula, equation.statements[place], problem)


def named_weights(pool: Pool, selectors: Selectors) -> dict[str, int | float] | None:
    """From texts such as `A=error`: each response's column or constant. None if none is such."""
    items = selectors if isinstance(selectors, tuple) else (selectors,)
    pairs = [str(item).partition("=") for item in items if not pool.headers.named(item)]
    if not any(sign and name.strip().isidentifier() for name, sign, _ in pairs):
        return None
    found: dict[str, int | float] = {}
    for item in items:
        name, sign, value = (part.strip() for part in str(item).partition("="))
        if not sign or normal_name(name) in found:
            pool.fail(f"Cannot use {shown(str(item))!r}.", "Name each response once, as in A=COL.")
        columns = pool.headers.named(value)
        if not columns and "." in value and _is_positive(value):
            found[normal_name(name)] = float(value)
        else:  # two responses may have one column of errors
            is_taken = len(columns) == 1 and columns[0] in found.values()
            found[normal_name(name)] = columns[0] if is_taken else pool.claim(value)
    return found


def _is_positive(text: str) -> bool:
    try:
        return 0 < float(text) < math.inf
    except ValueError:
        return False


def weights_by_part(
    equation: Equation, given: dict[str, int | float], name_of_option: str
) -> list[Source]:
    keyword = option(name_of_option)
    responses = [equation.responses[part.response].name for part in equation.parts]
    known = dict.fromkeys([*(part.name for part in equation.parts), *responses])
    for name in given.keys() - known:
        names = ", ".join(name for name in known if name.isidentifier())
        raise SymfitError(f"{keyword} names {name!r}, but the responses are {names}.")
    sources: list[Source] = []
    for part, response in zip(equation.parts, responses):
        if name_of_option != "weights" and not given.keys() & {part.name, response}:
            name = part.name if part.name.isidentifier() else response
            example = either(
                python=f'{name_of_option}={{…, "{name}": "COL"}}',
                command=f"--{name_of_option} {name}=COL",
            )
            what = "errors" if name_of_option == "sigma" else "trials"
            raise SymfitError(f"{keyword} gives no {what} for {name}. Add them, as in {example}.")
        sources.append(given.get(part.name, given.get(response, 1.0)))
    return sources


def stack_of(width: int, equation: Equation, piles: Sequence[Sequence[Source]]) -> Stack:
    labels = tuple(part.name for part in equation.parts)
    return Stack(width, labels, tuple(map(tuple, piles)), are_replicates=False)
