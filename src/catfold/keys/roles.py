"""What a table's columns hold, and which of them are encoded when none is named."""

from collections.abc import Iterable, Sequence
from typing import Literal, Protocol

import pyarrow as pa

from catfold.errors import quote, warn
from catfold.kernels.arrays import Column, Numbers
from catfold.keys.dates import Batch, dates_among
from catfold.keys.values import is_number, is_text

# "category" is a type that declares its values to be levels, whatever they look like.
type Role = Literal["text", "category", "integer", "float", "boolean", "other"]
# Stand-ins, for a column whose Arrow type matters only for its role.
CATEGORY, OTHER = pa.dictionary(pa.int32(), pa.large_string()), pa.binary()
NAME_THEM = "Name the ones to encode in `columns` (--columns in the shell)"


class Contents(Protocol):
    """What a plan asks of a frame, a lazy table or a file."""

    def type(self, name: str) -> pa.DataType:
        """What the column holds, whatever it is stored as: numbers in a CSV file are numbers."""

    def decimal_mark(self, name: str) -> str | None:
        """If the column holds numbers, but its levels will be their text."""

    def whole_among(self, names: Sequence[str]) -> list[str]:
        """Those of these columns of floats in which every number is whole."""

    def head(self, names: Sequence[str]) -> Batch:
        """The first rows of these columns."""

    def scan(self, names: Sequence[str]) -> Iterable[Batch]:
        """All their rows, or a cell of each kind that `dates_among` tells apart."""

    def amounts(self, name: str) -> Iterable[tuple[Column, Numbers | None]]:
        """All the cells of a column of numbers, with the rows that each stands for, if not one."""


def role_of(kind: pa.DataType) -> Role:
    if is_text(kind) or pa.types.is_null(kind):
        return "text"
    if pa.types.is_dictionary(kind):
        return "category"
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_integer(kind):
        return "integer"
    return "float" if is_number(kind) else "other"


def default_columns(
    names: Sequence[str], contents: Contents, positional: bool
) -> tuple[list[str], list[str]]:
    """The columns to encode, and those that are left alone though they may hold categories."""
    roles = {name: role_of(contents.type(name)) for name in names}

    def having(*wanted: Role) -> list[str]:
        return [name for name in names if roles[name] in wanted]

    dates = dates_among(having("text"), contents.head, contents.scan)
    chosen = [name for name in having("text", "category") if name not in dates]
    # pandas turns integers with a gap into floats, so whole floats count as integers.
    integers = {*having("integer"), *contents.whole_among(having("float"))}
    if names and not chosen and not dates and (positional or len(integers) == len(names)):
        fractions = [name for name in having("float") if name not in integers]
        if fractions or not positional:
            kind = "no text" if fractions else "only whole numbers"
            warn(
                f"the table has {kind}, so all its columns are taken for categories: "
                f"{quote(names)}. That replaces amounts too. {NAME_THEM}, or give 'all'."
            )
        return list(names), []
    return chosen, [name for name in names if name in dates | integers or roles[name] == "boolean"]
