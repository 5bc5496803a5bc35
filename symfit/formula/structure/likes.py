"""Like terms and factors, at any depth of a formula: those that differ only in their names."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterable

from symfit.formula.language.tree import Node, unparse

Likes = tuple[tuple[str, ...], ...]  # each term's own parameters, in matching order


def name_counts(node: Node) -> Counter[str]:
    return Counter(part.text for part in node.walk() if part.kind == "name")


def joined_terms(parts: Iterable[Node], names: set[str]) -> list[list[Node]]:
    """The parts that hold any of these names. Those that share one count as one term."""
    merged: list[list[Node]] = []
    for part in parts:
        if own := names.intersection(part.names):
            joined = [terms for terms in merged if any(own & set(t.names) for t in terms)]
            merged = [terms for terms in merged if terms not in joined] + [sum(joined, []) + [part]]
    return merged


def alike(terms: Iterable[Node], own: Container[str], shapes: set[str]) -> list[Likes]:
    """The sets of terms with a shape that differ only in their `own` names."""
    by_text = defaultdict(list)
    for term in terms:
        members = tuple(name for name in term.names if name in own)
        if shapes.intersection(members):
            text = unparse(term, {name: f"#{i}" for i, name in enumerate(members)})
            by_text[text].append(members)
    return [tuple(group) for group in by_text.values() if len(group) > 1]


def like_terms(model: Node, parameters: set[str], shapes: set[str]) -> list[Likes]:
    """Inner ones come first. Terms may have parameters in common, as peaks have their shape."""
    everywhere, found = name_counts(model), []
    for node in model.walk():
        if node.kind not in ("add", "mul") or len(shapes.intersection(node.names)) < 2:
            continue
        parts, here = node.terms if node.kind == "add" else node.args, name_counts(node)
        inside = {name for name in parameters if here[name] == everywhere[name]}
        reach = Counter(name for part in parts for name in part.names if name in inside)
        for most in sorted(set(reach.values()), reverse=True):
            own = {name for name in reach if reach[name] <= most}
            sums = (Node("add", tuple(t.unsigned for t in ts)) for ts in joined_terms(parts, own))
            if groups := alike(sums, own, shapes):
                found += groups
                break
    return found
