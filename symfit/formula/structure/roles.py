"""What each parameter does, read from the formula's tree and never from its name."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from symfit.formula.equation import Equation
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.tree import Node, number_node
from symfit.formula.structure.likes import Likes, alike, joined_terms, like_terms, name_counts


class Roles(NamedTuple):
    """Parameters are given by their positions."""

    components: tuple[tuple[int, ...], ...]  # the parameters of each peak, decay or wave
    terms: tuple[Node, ...]  # what each of those adds to the model
    twins: tuple[tuple[tuple[int, ...], ...], ...]  # components that differ only in their names
    locations: frozenset[int]  # added to data, as c is in x - c
    waves: tuple[Node, ...]  # the arguments of sin and cos that hold a parameter
    phases: dict[int, Node]  # only shifts this wave along
    amplitudes: frozenset[int]  # linear, and multiplies something that has a shape
    corners: frozenset[int]  # moves a kink or a jump
    # As twins, but at any depth, and with no parameter that also occurs outside its term.
    likes: tuple[tuple[tuple[int, ...], ...], ...]
    angles: dict[int, Node]  # the phases, and what occurs only as phi does in cos(phi)
    has_trend: bool  # a term that varies and has no shape, as a sloping baseline does

    @property
    def is_placed(self) -> bool:
        """Whether there is a peak or a wave, for which even noise has a best place."""
        return bool(self.locations or self.waves)

    @property
    def signals(self) -> frozenset[int]:
        """The amplitudes that must stand clear of the noise for a fit to mean anything."""
        return self.amplitudes if self.is_placed else frozenset()


def _summands(node: Node, variables: set[str]) -> Iterator[Node]:
    """The terms of the sum, looking through a common factor as in A*(peak + peak)."""
    for term in node.terms:
        term = term.unsigned
        varying = (
            [f for f in term.args if set(f.names) & variables] if term.kind == "mul" else [term]
        )
        if len(varying) == 1 and varying[0].unsigned.kind == "add":
            if sum(bool(set(t.names) & variables) for t in varying[0].unsigned.terms) > 1:
                yield from _summands(varying[0].unsigned, variables)
                continue
        yield term


@lru_cache(maxsize=256)
def roles_of(equation: Equation, is_linear: tuple[bool, ...]) -> Roles:
    variables, model = set(equation.variables), Node("curves", equation.curves)
    place = {name: j for j, name in enumerate(equation.parameters)}
    shapes = {name for name, j in place.items() if not is_linear[j]}
    nodes, uses = list(model.walk()), name_counts(model)

    def positions(names: set[str]) -> frozenset[int]:
        return frozenset(place[name] for name in names if name in place)

    def placed(groups: list[Likes]) -> tuple[tuple[tuple[int, ...], ...], ...]:
        return tuple(tuple(tuple(map(place.__getitem__, own)) for own in group) for group in groups)

    # Terms that share a shape parameter, as a*cos(w*x) and b*sin(w*x) do, are one component.
    terms = [term for curve in equation.curves for term in _summands(curve, variables)]
    sums = [Node("add", (number_node("0"), *own)) for own in joined_terms(terms, shapes)]
    components = [tuple(place[name] for name in whole.names if name in place) for whole in sums]

    locations = {
        name
        for node in nodes
        if node.kind == "add" and set(node.names) & variables
        for term in node.args
        if term.unsigned.kind == "name"
        for name in set(term.names) & shapes
    }
    calls = [node for node in nodes if node.kind == "call"]
    arguments = [call.args[0] for call in calls if FUNCTIONS[call.text].shape == "wave"]
    waves = [wave for wave in dict.fromkeys(arguments) if set(wave.names) & shapes]
    phases = {
        place[name]: wave
        for wave in waves
        for name in set(wave.names) & locations
        if name_counts(wave)[name] == 1 and uses[name] == nodes.count(wave)
    }
    angles = {
        place[wave.names[0]]: wave
        for wave in waves
        if len(wave.names) == 1
        and uses[wave.names[0]] == sum(a.names == wave.names for a in arguments)
    }
    angles |= phases
    evened = [node.args[0] for node in nodes if _drops_sign(node)]
    for j, wave in angles.items():  # a squared wave repeats twice a turn
        holding = [c for c in calls if c.args[0] == wave and FUNCTIONS[c.text].shape == "wave"]
        if all(holding.count(call) == evened.count(call) for call in holding):
            angles[j] = Node("mul", (number_node("2"), wave))
    twins = placed(alike(sums, place, shapes))
    # Twins also reach through a common factor, so they may hold more terms than one sum does.
    private = {
        members
        for members, term in zip(components, sums)
        if all(count == uses[name] for name, count in name_counts(term).items() if name in place)
    }
    likes = [*placed(like_terms(model, set(place), shapes)), *filter(private.issuperset, twins)]
    kinks = [call for call in calls if call.text in ("abs", "sign", "min", "max")]
    corners = {n for node in nodes if node.kind == "test" or node in kinks for n in node.names}
    corners |= equation.system.switched if equation.system else set()
    return Roles(
        components=tuple(components),
        terms=tuple(sums),
        twins=twins,
        locations=positions(locations) - set(phases),
        waves=tuple(waves),
        phases=phases,
        amplitudes=frozenset(j for component in components for j in component if is_linear[j]),
        corners=positions(corners & shapes),
        likes=tuple(g for g in dict.fromkeys(likes) if not any(set(g) < set(h) for h in likes)),
        angles=angles,
        has_trend=any(variables & set(t.names) and shapes.isdisjoint(t.names) for t in terms),
    )


def _drops_sign(node: Node) -> bool:
    if node.kind == "pow" and node.args[1].kind == "number" and not node.is_complex:
        return float(node.args[1].text) % 2 == 0
    return node.kind == "call" and node.text == "abs"
