"""Identifiers and comments that C takes as they are meant, whatever a user wrote."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from symfit.formula.equation import unused_name

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires restrict
    return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using
    virtual void volatile wchar_t while xor xor_eq
"""
# Macros of math.h, and those that compilers and their libraries add to it.
_MACROS = """
    INFINITY NAN NULL MAXFLOAT HUGE DOMAIN SING OVERFLOW UNDERFLOW TLOSS PLOSS EOF errno signgam
    math_errhandling linux unix i386 complex near far major minor
"""
_MACRO_FAMILIES = re.compile(
    r"(M|FP|MATH|HUGE|FLT|DBL|EXIT|RAND|MB|FD|NFDBITS)_[A-Z0-9]\w*|SNAN\w*|\w*_ENDIAN|BYTE_ORDER"
    r"|W(NOHANG|UNTRACED|STOPPED|EXITED|CONTINUED|NOWAIT)"
)
RESERVED = frozenset(f"{_KEYWORDS} {_MACROS}".split())


def _letter(character: str) -> str:
    """τ is tau, and é is e."""
    words = unicodedata.name(character, "").split()
    if "LETTER" in words[:-1] and words[0] in ("GREEK", "LATIN"):
        word = words[words.index("LETTER") + 1]
        return word.capitalize() if character.isupper() else word.lower()
    return f"u{ord(character):04x}"


def identifier(name: str) -> str:
    """In ASCII, and not of a form that C keeps for itself."""
    plain = "".join(c if c.isascii() or not c.isalnum() else _letter(c) for c in name)
    plain = re.sub(r"[^A-Za-z0-9]+", "_", plain)
    is_free = plain[:1].isalpha() and not _MACRO_FAMILIES.fullmatch(plain)
    return plain if is_free else f"v{plain}"


class Namer:
    """Hands out identifiers that collide with nothing."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = {*RESERVED, *taken}

    def __call__(self, wanted: str) -> str:
        name = unused_name([identifier(wanted)], self.taken)
        self.taken.add(name)
        return name


def commented(text: str) -> str:
    """It cannot end its comment, open another, form a trigraph, or join the next line."""
    text = "".join(c if c.isprintable() else " " for c in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text).replace("\\", "/ ")
