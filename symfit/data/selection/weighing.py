"""Read a sigma or a weight that is a formula of columns, of `y`, and of the fitted value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from symfit.data.selection.binding import Binding
from symfit.data.selection.claims import Pool, Selectors
from symfit.data.selection.headers import shown
from symfit.data.selection.responses import weights_by_part
from symfit.data.selection.supplied import Supply
from symfit.errors import SymfitError, option
from symfit.formula.equation import unused_name
from symfit.formula.language.parse import normal_name, parse
from symfit.formula.language.responses import selected
from symfit.formula.language.tree import Node, number_node, unparse
from symfit.formula.likelihood import FIT, Weighing

# By response, or under None for all: the text as typed, and its formula or its column.
Given = dict[str | None, tuple[str, Node | int]]


def _formula(pool: Pool, text: str, known: set[str], is_count: bool) -> Node | None:
    """None if the text chooses columns, or was meant to."""
    headers = pool.headers
    if headers.named(text) or headers.span(text) or headers.fitting(text):
        return None
    if text.strip().isdecimal() and not is_count:  # a position that is out of range
        return None
    try:
        first, *others = parse(text).statements
    except SymfitError:
        if FIT in text:
            raise
        return None
    is_header = first.value.kind == "name" and first.value.text not in known
    return None if first.left or others or is_header else first.value


def given_formulas(
    pool: Pool, selectors: Selectors, names: set[str], is_count: bool
) -> Given | None:
    """None unless a formula is among them. `names` are those of the model."""
    items = selectors if isinstance(selectors, tuple) else (selectors,)
    texts: dict[str | None, str] = {}
    for item in items:
        if not isinstance(item, str) or pool.headers.named(item):
            return None
        name, sign, value = (part.strip() for part in item.partition("="))
        is_named = sign and name.isidentifier() and not value.startswith("=")
        texts[normal_name(name) if is_named else None] = value if is_named else item
    known = {FIT, "y", *names}
    trees = {name: _formula(pool, text, known, is_count) for name, text in texts.items()}
    if not any(trees.values()) or len(texts) < len(items) or (None in texts and items[1:]):
        return None
    found: Given = {}
    for key, text in texts.items():
        columns = pool.headers.named(text)
        is_taken = len(columns) == 1 and columns[0] in pool.claimed  # by another response
        found[key] = text, trees[key] or (columns[0] if is_taken else pool.claim(text))
    return found


def set_aside(pool: Pool, given: Given, names: set[str]) -> None:
    """Keep the columns that only these formulas use from being guessed as x or y."""
    for _, tree in given.values():
        for name in set(tree.names) - {FIT, "x", "y", *names} if isinstance(tree, Node) else ():
            for column in pool.headers.matching(name):
                pool.take(column)


class _Resolver:
    """Rewrites formulas in the equation's own names, and collects the other columns."""

    def __init__(self, pool: Pool, binding: Binding, keyword: str) -> None:
        self.pool, self.binding, self.keyword = pool, binding, keyword
        self.others: dict[int, str] = {}
        self.has_modulus = False

    def name_of(self, column: int, part: int) -> str:
        binding, equation, stack = self.binding, self.binding.equation, self.binding.stack
        if column in binding.variables:
            return equation.variables[binding.variables.index(column)]
        is_observed = stack.piles[0][part] == column if stack and equation.selector else False
        if is_observed or column == binding.response:
            return equation.response_name
        if self.pool.columns[column].kind == "date":
            raise SymfitError(f"{option(self.keyword)} cannot use a column of dates or times.")
        header = normal_name(self.pool.columns[column].name).strip()
        is_name = header.isidentifier() and header.isascii()
        return self._other(column, header if is_name else f"column{column + 1}")

    def _other(self, column: int, wanted: str) -> str:
        if column not in self.others:
            taken = {FIT, "y", "pi", *self.binding.equation.names, *self.others.values()}
            self.others[column] = unused_name([wanted], taken)
        return self.others[column]

    def _modulus(self) -> Node:
        """Of a complex observation, from the piles that `_with_halves` adds."""
        stack, self.has_modulus = self.binding.stack, True
        assert stack is not None
        real, imag = (
            self._other(stack.column_of(len(stack.piles) + place), half)
            for place, half in enumerate(("real_y", "imag_y"))
        )
        return parse(f"sqrt({real}**2 + {imag}**2)").model

    def _resolved(self, node: Node, text: str, part: int) -> Node:
        """Of a complex response, abs(y) is the modulus, and not the size of the half at hand."""
        equation = self.binding.equation
        response = equation.responses[equation.parts[part].response]
        whole = {"y", response.name, FIT} if response.curve.is_complex else set()
        is_modulus = node.kind == "call" and node.text == "abs" and node.args[0].text in whole
        if is_modulus and node.args[0].text != FIT:
            return self._modulus()
        if is_modulus or (node.text in whole - {FIT, "y"} and node.kind == "name"):
            raise SymfitError(
                f"The response is complex, so {option(self.keyword)} cannot use {unparse(node)}. "
                "Write abs(y) for the modulus of the measured value."
            )
        if node.kind == "name":
            return Node("name", text=self.meaning(node.text, text, part))
        args = tuple(self._resolved(child, text, part) for child in node.args)
        return Node(node.kind, args, node.text)

    def meaning(self, name: str, text: str, part: int) -> str:
        equation, matching = self.binding.equation, self.pool.headers.matching
        if name == FIT or name in equation.variables:
            return name
        if name in ("y", equation.parts[part].name):
            return equation.response_name
        found = matching(name, any_case=name not in equation.parameters)
        if len(found) == 1:
            return self.name_of(found[0], part)
        if name == "x" and len(equation.variables) == 1:
            return equation.variables[0]
        problem = "is a parameter" if name in equation.parameters else "matches no one column"
        return self.pool.fail(
            f"In {option(self.keyword)} {shown(text)!r}, {name} {problem}.",
            "Give a header, or a formula of columns, of y and of fit, the fitted value.",
        )

    def tree(self, text: str, given: Node | int, part: int) -> Node:
        if isinstance(given, int):
            return Node("name", text=self.name_of(given, part))
        if given.is_complex:
            raise SymfitError(f"{option(self.keyword)} must be real. Remove the j from {text!r}.")
        return self._resolved(given, text, part)


def _with_halves(binding: Binding) -> Binding:
    """Two more piles, which put both halves of a complex response beside each of them."""
    stack, owners = binding.stack, [part.response for part in binding.equation.parts]
    assert stack is not None
    halves = [[each for each, own in zip(stack.piles[0], owners) if own == o] for o in owners]
    piles = tuple(pair[0] for pair in halves), tuple(pair[-1] for pair in halves)
    return binding._replace(stack=replace(stack, piles=(*stack.piles, *piles)))


def _by_part(binding: Binding, given: Given, keyword: str) -> list[tuple[str, Node | int]]:
    entries = list(given.values())
    if None in given:
        return entries * len(binding.equation.parts)
    numbered: Mapping[str, int | float] = {str(name): i for i, name in enumerate(given)}
    places = weights_by_part(binding.equation, dict(numbered), keyword)
    return [entries[i] if isinstance(i, int) else ("1", number_node("1")) for i in places]


def with_formulas(pool: Pool, binding: Binding, given: Given, keyword: str) -> Binding:
    """Without `fit` a formula is one more column. With it, the pass works it out."""
    equation, resolver = binding.equation, _Resolver(pool, binding, keyword)
    entries = _by_part(binding, given, keyword)
    trees = [resolver.tree(*entry, part) for part, entry in enumerate(entries)]
    binding = _with_halves(binding) if resolver.has_modulus else binding
    whole, texts = selected(equation.selector or "", trees), tuple(text for text, _ in entries)
    columns = dict(
        zip((*equation.columns, equation.response_name), (*binding.inputs, binding.response))
    )
    columns |= {name: column for column, name in resolver.others.items()}

    def supply(title: str, tree: Node) -> Supply:
        return Supply(title, unparse(tree), tuple((name, columns[name]) for name in tree.names))

    others, stack = tuple(resolver.others.values()), binding.stack
    first = stack.column_of(len(stack.piles)) if stack else len(pool.columns)
    uses = tuple(not set(others).isdisjoint(tree.names) for tree in trees)
    weighing = Weighing(texts, unparse(whole), others, uses, FIT in whole.names, keyword == "sigma")
    if not weighing.has_fit:
        supplies = (supply(", ".join(dict.fromkeys(texts)), whole),)
        of_parts = tuple(map(supply, texts, trees))
        return binding._replace(
            weights=first, supplies=supplies, weighing=weighing, weights_of_parts=of_parts
        )
    if keyword == "trials":
        raise SymfitError(f"{option('trials')} cannot depend on the fitted value. Give a column.")
    # A gap in one response's column must not cost the others their observations.
    used = (
        [Node("name", text=name) if name in tree.names else number_node("1") for tree in trees]
        for name in others
    )
    extras = [supply(n, selected(equation.selector or "", each)) for n, each in zip(others, used)]
    places = (*binding.extras, *range(first, first + len(extras)))
    return binding._replace(extras=places, supplies=tuple(extras), weighing=weighing)
