"""Like terms and factors, at any depth of a formula: those that differ only in their names."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from symfit.formula.language.tree import Node, unparse

Likes = tuple[tuple[str, ...], ...]  # each term's own parameters, in matching order


def name_counts(node: Node) -> Counter[str]:
    return Counter(part.text for part in node.walk() if part.kind == "name")


def _alike(parts: Sequence[Node], own: set[str], shapes: set[str]) -> list[Likes]:
    """Parts that share one of their own parameters count as one term."""
    merged: list[list[Node]] = []
    for part in parts:
        if names := own.intersection(part.names):
            joined = [terms for terms in merged if any(names & set(t.names) for t in terms)]
            merged = [terms for terms in merged if terms not in joined] + [sum(joined, []) + [part]]
    by_text = defaultdict(list)
    for terms in merged:
        whole = Node("add", tuple(term.unsigned for term in terms))
        members = tuple(name for name in whole.names if name in own)
        if shapes.intersection(members):
            text = unparse(whole, {name: f"#{i}" for i, name in enumerate(members)})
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
            if groups := _alike(parts, {name for name in reach if reach[name] <= most}, shapes):
                found += groups
                break
    return found
