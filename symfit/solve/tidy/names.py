"""What names say of an order. It settles a tie between equal fits, and nothing else."""

from __future__ import annotations

from functools import lru_cache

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
