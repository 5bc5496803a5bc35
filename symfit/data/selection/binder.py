"""Decide which of a formula's names are columns of the table, and which are parameters."""

from __future__ import annotations

from symfit.data.selection.admission import with_noise
from symfit.data.selection.binding import Binding
from symfit.data.selection.claims import (
    HEADER,
    HEADER_WORD,
    Claims,
    Pool,
    Selectors,
    axis_option,
    column_option,
)
from symfit.data.selection.doubts import refuse_captured_parameters, refuse_stand_in
from symfit.data.selection.headers import shown
from symfit.data.selection.melting import stack_of_replicates
from symfit.data.selection.responses import Responses, named_weights, stack_of, weights_by_part
from symfit.data.selection.uncertainties import claim_sigmas, with_distance
from symfit.data.selection.weighing import Given, given_formulas, set_aside, with_formulas
from symfit.data.selection.wrappers import ROW_NUMBER
from symfit.data.table import Column
from symfit.errors import SymfitError, option
from symfit.formula.equation import (
    Equation,
    default_variables,
    exponents_of_e,
    in_order,
    is_axis,
    make_equation,
    no_variable,
)
from symfit.formula.language.parse import normal_name, parse


def bind(text: str, columns: tuple[Column, ...], claims: Claims) -> Binding:
    """The options have the first word, then the headers; the rest is guessed, if it is plain."""
    binder = _Binder(text, columns, claims)
    try:
        return _bind(binder, sets_aside=False)
    except SymfitError:
        if not binder.formulas:
            raise
    # A formula of the weights may name the response, so its columns stay open while they can.
    return _bind(_Binder(text, columns, claims), sets_aside=True)


def _bind(binder: _Binder, sets_aside: bool) -> Binding:
    claims = binder.claims
    binder.follow_options()
    if binder.formulas and sets_aside:
        set_aside(binder.pool, binder.formulas, binder.all_names)
    sigmas = claim_sigmas(binder.pool, claims.sigma_x)
    binder.match_statements()
    binder.pair_two_columns()
    binder.match_headers()
    binder.match_groups()
    binder.require_a_variable()
    if binder.formula.is_implicit:
        binder.find_coordinates()
    else:
        binder.find_response()
        binder.find_x()
    binder.check()
    binding = binder.binding()
    if claims.noise:
        binding = with_noise(binding, claims.noise)
    if binder.formulas:
        binding = with_formulas(binder.pool, binding, binder.formulas, claims.keyword)
    if sigmas or binding.equation.is_implicit:
        return with_distance(binder.pool, binding, sigmas, binder.by, claims.is_sigma)
    return binding


class _Binder:
    def __init__(self, text: str, columns: tuple[Column, ...], claims: Claims) -> None:
        self.text, self.claims, self.pool = text, claims, Pool(columns)
        self.formula = formula = parse(text)
        self.names, self.stated = formula.names, Responses(formula, self.pool)
        self.places: tuple[int, ...] = ()  # the statements that are responses
        self.response_name = formula.response.names[0] if formula.response else None
        axis = next((name for name in ("x", "X") if name in self.names), None)
        self.x = formula.system.time if formula.system else axis

        self.bound: dict[str, int] = {}  # by variable
        self.responses: list[int] = []  # several are stacked
        self.weights: list[int] = []  # one, or one for each of those
        self.named_weights: dict[str, int | float] | None = None  # or those, by response
        self.formulas: Given | None = None  # or formulas in their place
        self.all_names = {*self.names, *self.stated.names, self.response_name or "y"}
        self.by: tuple[int, ...] = ()
        self.chosen: set[str] = set()  # names that an option makes variables
        self.open_names: list[str] = []  # those that may be variables
        self.guessed: list[int] = []  # columns that were taken for their kind, not their header
        self.has_own_variable = False  # one that does not name the groups

    def follow_options(self) -> None:
        claims, pool = self.claims, self.pool
        for name in claims.parameters:
            if is_axis(name) or name in (self.x, *(claims.variables or ())):
                raise SymfitError(
                    f"{name} is not a parameter, so it takes no start, value or bound."
                )
        responses = self._claim_variables()
        if claims.weights is not None:
            self._claim_weights(claims.weights)
        self.by = pool.claim_groups(claims.by, set(self.bound.values()))
        if responses is not None:
            self.responses = self._claim_cells(responses, is_wide=HEADER in self.by)
        self.chosen = set(self.bound) | set(claims.variables or ())

        self.open_names = [n for n in claims.variables or self.names if n not in claims.parameters]
        exponents = exponents_of_e(self.formula)
        if exponents and all(exponent.names for exponent in exponents) and "e" not in self.chosen:
            self.open_names = [name for name in self.open_names if name != "e"]

    @property
    def _is_x_a_state(self) -> bool:
        """Where a state is called x, that option is for it only if the time has a column anyway."""
        system = self.formula.system
        if system is None or "x" not in system.names:
            return False
        return system.time in dict(self.claims.columns) or bool(
            self.pool.headers.named(system.time)
        )

    def _claim_variables(self) -> Selectors | None:
        """Return what is given for the response, which waits until the other jobs are known."""
        claims, x, responses = self.claims, self.x, None
        for name, selector in claims.columns:
            name = x if name == "x" and x and not self._is_x_a_state else normal_name(name)
            if name == "x" and not x and len(claims.variables or ()) == 1:
                (name,) = claims.variables or ()
            if name in self.names and name not in claims.parameters:
                self.bound[name] = self.pool.claim(selector)
            elif name in self.stated.names and self.pool.is_one(selector):
                self.stated.columns[name] = self.pool.claim(selector)
            elif name in (self.response_name, "y"):
                if responses is not None:
                    self.pool.fail("The response is chosen twice.", "Choose it once.")
                responses = selector
            elif name == "x" and len(self.names) == 1:
                self.pool.claim(selector)  # a constant does not care what x is
            else:
                remedy = f"Bind one of its variables, as in {column_option('t', 'time')}."
                self.pool.fail(f"The formula has no variable {shown(name)!r}.", remedy)
        return responses

    def _claim_weights(self, weights: Selectors) -> None:
        is_count = self.claims.keyword == "trials"
        self.formulas = given_formulas(self.pool, weights, self.all_names, is_count)
        self.named_weights = None if self.formulas else named_weights(self.pool, weights)
        if not self.formulas and self.named_weights is None:
            self.weights = self._claim_cells(weights, is_wide=False)

    def _claim_cells(self, selectors: Selectors, is_wide: bool) -> list[int]:
        if self.pool.is_one(selectors) and not is_wide:
            return [self.pool.claim(self.pool.items(selectors)[0])]
        return self.pool.claim_several(selectors)

    def match_statements(self) -> None:
        """Among several, a statement is a response if its name is a column's."""
        stated, last = self.stated, self.formula.statements[-1]
        if self.responses and last.left and last.left.is_complex:
            choice = column_option(last.left.names[0], "COLUMN")
            self.pool.fail(f"{option('y')} cannot give both halves.", f"Choose each with {choice}.")
        if self.responses and self.response_name in stated.names:
            stated.columns[self.response_name] = self.responses[0]
        stated.match_headers()
        self.places = stated.places(is_last_chosen=bool(self.responses))
        final = self.formula.statements[self.places[-1]].left
        if final and not self.responses and final.names[0] in stated.columns:
            self.responses = [stated.columns[final.names[0]]]
        if HEADER in self.by and (self.places[1:] or last.value.is_complex):
            self.pool.fail(
                f"{option('by', HEADER_WORD)} fits one response to each column.",
                "For a model with several, give each group rows of its own.",
            )

    @property
    def _is_x_open(self) -> bool:
        return self.x in self.open_names and self.x not in self.bound

    def pair_two_columns(self) -> None:
        """The only two columns of values are x and the response, whatever they are called."""
        pool, x, response = self.pool, self.x, self.response_name or "y"
        if not (x and self._is_x_open) or self.responses or {"y", "Y"} & set(self.open_names):
            return
        pair = pool.of_kind("number")
        pair = pair if len(pair) == 2 else pool.of_kind("date") + pair
        is_plain = not (self.formula.is_implicit or self.stated.complex_columns)
        if len(pair) != 2 or HEADER in self.by or not is_plain:
            return
        # A column called x or y that did not read as numbers must give its error.
        named = [pool.find(x), pool.find(response)]
        if any(column is not None and pool.columns[column].kind != "number" for column in named):
            return
        if named[0] == pair[1] or named[1] == pair[0]:
            pair.reverse()
        self.bound[x], self.responses = pool.take(pair[0]), [pool.take(pair[1])]
        self.guessed += [column for column in pair if column not in named]

    def match_headers(self) -> None:
        pool, claims = self.pool, self.claims
        if not self.responses and self.response_name:
            self.responses = list(map(pool.take, pool.find_replicates(self.response_name)))
        self._match(self.open_names, any_case=False)
        if not self.bound and self.response_name:
            self._match(self.open_names, any_case=True)
        is_e_free = "e" in self.names and "e" not in (*self.open_names, *claims.parameters)
        if is_e_free and not claims.variables:
            exponents = exponents_of_e(self.formula)
            if not all(set(exponent.names) & set(self.bound) for exponent in exponents):
                self._match(["e"], any_case=False)
        self.has_own_variable = bool(self.bound)

    def _match(self, names: list[str], any_case: bool) -> None:
        headers = {self.pool.headers.texts[column] for column in self.pool.left}
        for name in sorted(names, key=lambda name: name not in headers):  # exact matches go first
            if name not in self.bound:
                found = self.pool.find(name, any_case or len(name) > 1 or is_axis(name))
                if found is not None:
                    self.bound[name] = self.pool.take(found)

    def match_groups(self) -> None:
        """The formula may use a column that names the groups."""
        pool = self.pool
        for column in self.by:
            if column == HEADER or column in self.bound.values():
                continue
            header, kind = pool.columns[column][:2]
            unbound = (name for name in self.open_names if name not in self.bound)
            if found := [name for name in unbound if pool.is_named(column, name, len(name) > 1)]:
                name = header if header in found else found[0]
                if kind == "text":
                    pool.fail(
                        f"{name} in the formula is the column that names the groups, "
                        "which holds text.",
                        "If it is a parameter, rename it.",
                    )
                self.bound[name] = column
                self.chosen.add(name)

    def require_a_variable(self) -> None:
        names = self.names
        if not (self.bound or self.chosen or self.x or any(map(is_axis, names))) and len(names) > 1:
            choice = column_option("NAME", "COLUMN")
            remedy = f"Use x or a header in it, or bind a name with {choice}."
            self.pool.fail(no_variable(names), remedy)

    def find_response(self) -> None:
        if self.responses:
            return
        pool, name = self.pool, self.response_name
        numeric = self.stated.complex_columns or pool.of_kind("number")
        if HEADER in self.by:
            self._take_every_column(numeric)
            return
        found = pool.find("y") if name in (None, "y") else None
        is_plain = len(numeric) == 1 or (len(self.names) == 1 and len(numeric) == 2)
        if found is None and name in (None, "y", "Y") and is_plain:
            found = numeric[-1]
            self.guessed.append(found)
        if found is None:
            problem = (
                f"No column matches {name}." if name else "It is not clear which column to fit."
            )
            if not numeric:
                problem = "No column of numbers is left to be the response."
            axes = f"{axis_option('x')} and {axis_option('y')}"
            pool.fail(problem, f"Choose with {axes}, or use headers as names.")
        self.responses = [pool.take(found)]

    def _take_every_column(self, numeric: list[int]) -> None:
        # Of two names that match headers, one may be a parameter: a well can be called A.
        if len(set(self.bound) - self.chosen) > 1 or not numeric:
            self.pool.fail(
                f"It is not clear which columns {option('by', HEADER_WORD)} should fit.",
                f"Name them, as in {option('y', 'A1:H12')}.",
            )
        self.responses = list(map(self.pool.take, numeric))
        self.guessed += numeric

    def find_x(self) -> None:
        pool, x = self.pool, self.x
        if not (x and self._is_x_open):
            return
        rest, response = pool.of_kind("number", "date"), self.responses[0]
        is_time = self.formula.system is not None
        if is_time and (named := pool.find("time")) is not None:
            self.bound[x] = pool.take(named)
        elif len(rest) == 1 and (response in pool.claimed or self.stated.columns or is_time):
            self.bound[x] = pool.take(rest[0])
            self.guessed += rest
        elif not (is_time or pool.left or self.has_own_variable or response in self.guessed[:-1]):
            if not any(pool.is_named(column, x) for column in self.responses):
                self.bound[x] = ROW_NUMBER

    def find_coordinates(self) -> None:
        """An implicit curve has no response. Its x and y are the columns left, if no more are."""
        if self.responses or HEADER in self.by:
            remedy = f"Choose each variable's column, as in {column_option('NAME', 'COLUMN')}."
            self.pool.fail("An implicit curve has no response to choose columns for.", remedy)
        names = sorted(n for n in self.open_names if is_axis(n) and n not in self.bound)
        if len(rest := self.pool.of_kind("number", "date")) == len(names):
            self.bound |= zip(names, map(self.pool.take, rest))
            self.guessed += rest

    def check(self) -> None:
        pool = self.pool
        for name in self.open_names:
            if name not in self.bound and (is_axis(name) or name in (*self.chosen, self.x)):
                choice = axis_option("x") if name == self.x else column_option(name, "COLUMN")
                pool.fail(f"No column matches {name}.", f"Choose one with {choice}.")
        dated = [pool.columns[c] for c in self.responses if pool.columns[c].kind == "date"]
        if dated and not (len(self.responses) == 1 and dated[0].timing.style == "duration"):
            remedy = f"Choose numbers with {axis_option('y')}."
            pool.fail(f"The response is a column of {dated[0].holds}.", remedy)
        refuse_stand_in(pool, self.guessed, [*self.bound.values(), *self.responses])
        if len(self.weights) not in (0, 1, len(self.responses)) and not self.places[1:]:
            pool.fail(
                f"{len(self.weights)} columns weigh the rows, but {len(self.responses)} "
                f"{'is' if len(self.responses) == 1 else 'are'} fitted.",
                "Give one for all, or one for each in the same order.",
            )

    def binding(self) -> Binding:
        bound = (name for name in self.names if name in self.bound)
        names = self.claims.variables or in_order(self.formula, bound)
        if len(names) > (2 if self.formula.is_implicit else 1):  # more than it needs
            unasked = set(names) - self.chosen - set(default_variables(self.formula))
            curves = [self.formula.statements[place].value for place in self.places]
            refuse_captured_parameters(self.pool, curves, sorted(unasked))
        self.stated.refuse_constants(names)
        equation = make_equation(self.text, names, "e" in self.claims.parameters, self.places)
        variables = tuple(self.bound[name] for name in equation.variables)
        if equation.selector:
            return self._binding_of_parts(equation, variables)
        if self.named_weights is not None:
            (source,) = weights_by_part(equation, self.named_weights, self.claims.keyword)
            if not isinstance(source, int):
                self.pool.fail("With one response, a constant needs no name.", "Give it alone.")
            self.weights = [source]
        weights = self.weights[0] if self.weights else None
        if equation.is_implicit:  # whose response is supplied later
            return Binding(equation, variables, ROW_NUMBER, weights, self.by)
        if len(self.responses) == 1 and HEADER not in self.by:
            return Binding(equation, variables, self.responses[0], weights, self.by)
        stack = stack_of_replicates(self.pool.columns, self.responses, self.weights)
        by = tuple(stack.label_column if column == HEADER else column for column in self.by)
        weights = stack.column_of(1) if len(self.weights) > 1 else weights
        return Binding(equation, variables, stack.column_of(0), weights, by, stack)

    def _binding_of_parts(self, equation: Equation, variables: tuple[int, ...]) -> Binding:
        piles = [self.stated.sources(equation, self.responses)]
        if self.named_weights is not None:
            piles.append(weights_by_part(equation, self.named_weights, self.claims.keyword))
        elif self.weights[1:]:
            remedy = f"Name each one's response, as in {equation.parts[0].name}=COL."
            self.pool.fail("Several columns weigh the rows.", remedy)
        stack = stack_of(len(self.pool.columns), equation, piles)
        weights = stack.column_of(1) if piles[1:] else self.weights[0] if self.weights else None
        extras = (stack.label_column,)
        return Binding(equation, variables, stack.column_of(0), weights, self.by, stack, extras)
