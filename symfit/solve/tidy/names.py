"""What names say of an order. It settles a tie between equal fits, and nothing else."""

from __future__ import annotations

from functools import lru_cache

from symfit.formula.language.tree import Node

_OPPOSITES = (
    ("bottom", "top"),
    ("bot", "top"),
    ("lower", "upper"),
    ("low", "high"),
    ("lo", "hi"),
    ("min", "max"),
    ("small", "large"),
)


@lru_cache(maxsize=256)
def rising_pairs(names: tuple[str, ...]) -> tuple[tuple[int, int], ...]:
    """The positions of names that differ only as `y_low` and `y_high` do, the lower first."""
    place = {name.casefold(): j for j, name in enumerate(names)}
    pairs = (
        (j, place[name.replace(low, high)])
        for name, j in place.items()
        for low, high in _OPPOSITES
        if low in name and name.replace(low, high) in place
    )
    return tuple(dict.fromkeys(pairs))


def places_of(model: Node) -> dict[str, int]:
    """Where each name last stands; in a function, if ever, since factors may come in any order."""
    nodes = list(enumerate(model.walk()))
    places = {node.text: i for i, node in nodes if node.kind == "name"}
    for i, node in nodes:
        if node.kind == "call":
            for j, inner in enumerate(node.walk(), i + 1 - node.size):
                places |= {inner.text: j} if inner.kind == "name" else {}
        elif node.kind == "state":  # an earlier step is the faster, as absorption usually is
            places |= {name: i - j for j, name in enumerate(node.names)}
    return places
