"""Making a class public: its name in pickles, its repr, and the help that classes share.

In a docstring, a line such as `{columns, cv}` stands for those entries of `shared_help`.
"""

import inspect
import re
import textwrap
from types import FunctionType
from typing import Any

from catfold import shared_help

_TEXTS = re.split(r"\n+(?=\S)", (shared_help.__doc__ or "").strip())[1:]
_ENTRIES = {text.split()[0].lstrip("*"): text for text in _TEXTS}


def public[T](thing: T) -> T:
    """Pickles name a class by its module, so they hold `catfold.Name` and outlive any move."""
    helps: dict[str, str | None] = {}  # an override has the help of what it overrides
    for base in reversed(getattr(thing, "__mro__", ())):
        for name, member in vars(base).items():
            member = member.__func__ if isinstance(member, classmethod) else member
            if isinstance(member, FunctionType | property) and not name.startswith("_"):
                helps[name] = member.__doc__ = member.__doc__ or helps.get(name)
    thing.__module__ = "catfold"
    if "__firstlineno__" in vars(thing):  # `inspect` would show that line of the wrong file
        delattr(thing, "__firstlineno__")
    return documented(thing)


def documented[T](thing: T) -> T:
    """Fill in the shared entries of a docstring."""

    def entries(line: re.Match[str]) -> str:
        return textwrap.indent("\n".join(_ENTRIES[name] for name in line[2].split(", ")), line[1])

    thing.__doc__ = thing.__doc__ and re.sub(r"(?m)^( *)\{([\w, ]+)\}$", entries, thing.__doc__)
    return thing


def without_defaults(record: Any) -> str:
    """A repr that shows only the arguments that were changed."""
    changed = (
        f"{name}={getattr(record, name)!r}"
        for name, parameter in inspect.signature(type(record)).parameters.items()
        if getattr(record, name) != parameter.default
    )
    return f"{type(record).__name__}({', '.join(changed)})"
