"""Levels and numbers as short text for people."""

from typing import Any

from catfold.kernels.arrays import Codes, Key, to_arrow
from catfold.keys.values import spell
from catfold.keys.vocabulary import Vocabulary


def shorten(text: str, most: int = 60) -> str:
    """One printable line."""
    line = "".join(letter if letter.isprintable() else "\ufffd" for letter in text[: most + 1])
    return line if len(line) <= most else line[: most - 1] + "…"


def level_names(vocabulary: Vocabulary, key: Key, codes: Codes, most: int = 40) -> list[str]:
    columns = vocabulary.decode(key).values()
    levels = zip(*(values.take(to_arrow(codes)).to_pylist() for values in columns), strict=True)
    return [shorten(" / ".join(map(_value_name, level)), most) for level in levels]


def _value_name(value: Any) -> str:
    return "(missing)" if value is None else spell(value) or "(empty)"


def cell(name: str, value: Any) -> str:
    """A value of one of our own tables, by its column's name."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or isinstance(value, str):
        return shorten(value or "", 160)
    if name.endswith(("share", "frequency")) or name == "shift":
        return f"{value:.1%}"
    if name == "p_value":
        return f"{value:.2g}" if value >= 1e-9 else "<1e-09"
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    if name.startswith(("mean", "encoded")):
        return f"{value:.3f}" if value == 0 or 0.001 <= abs(value) < 1 else f"{value:#.4g}"
    return f"{round(value, 4) + 0:.4f}"
