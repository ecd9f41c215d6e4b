"""Cells that hold several levels: words, or values with a separator, or lists.

A whole cell is a *mix*. Mixes are tallied as any levels are, and features cut them into *pieces*.
"""

import json
import re
from abc import abstractmethod
from ast import literal_eval
from dataclasses import dataclass, replace
from typing import Any, Self
from unicodedata import category

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catfold.errors import CatfoldError
from catfold.kernels.arrays import (
    Column,
    ordinary,
    texts_to_arrow,
    to_arrow,
    to_numpy,
    whole,
)
from catfold.keys.distinct import distinct
from catfold.keys.names import SIGNS, folded
from catfold.keys.parts import Part
from catfold.keys.values import (
    LISTS,
    SPACES,
    Spelling,
    is_list,
    is_text,
    matches,
    not_a_level,
    plain,
    spell,
)
from catfold.publishing import public, without_defaults

_LISTED = "\x1f"  # stands before each value of a list
_MARKS = {"comma": ",", "colon": ":", "semicolon": ";", "pipe": "|", "space": " ", "tab": "\t"}
_ITEM = r"""(?i:null|none|nan)|-?[\d.]++|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_SPELT_LIST = re.compile(rf" *\[\s*+(?:(?:{_ITEM})[,\s]*+)*+\] *")


class Several(Part):
    @abstractmethod
    def _cut(self, text: str) -> list[str]: ...

    @abstractmethod
    def _cut_list(self, values: list[str]) -> list[str]: ...

    @property
    @abstractmethod
    def _between(self) -> str:
        """What no piece of text can span."""

    def tidied(self, spelling: Spelling) -> Self:
        """Adapt it to cells that were tidied.

        Parameters
        ----------
        spelling : object
            What `ignore_case` and `trim` do to them.

        Returns
        -------
        Part
            The one that is saved.
        """
        return self

    def stretches(self, mixes: pa.Array) -> pa.Array:
        """Cut mixes where no piece can span, so that `pieces` runs once for each distinct stretch.

        Parameters
        ----------
        mixes : Arrow array
            Whole cells, as text.

        Returns
        -------
        Arrow array
            A list of text for each.
        """
        if not matches(mixes, f"^ *[{_LISTED}[]").any():
            return pc.split_pattern(mixes, self._between)
        return pa.LargeListArray.from_arrays(to_arrow(np.arange(len(mixes) + 1)), mixes)

    def pieces(self, mix: str | None) -> list[str]:
        """Find the levels of one cell.

        Parameters
        ----------
        mix : str or None
            The cell, as text.

        Returns
        -------
        list of str
            Each once. A cell without any has one, "", which stands for the missing level.
        """
        values = _values_in(mix := mix or "")
        pieces = self._cut(mix) if values is None else self._cut_list(values)
        return list(dict.fromkeys(filter(None, pieces))) or [""]

    def array(self, cells: Column) -> Column:
        if not is_list((cells := ordinary(cells)).type):
            return _as_text(cells, self.source)
        lists = whole(cells)
        values = _as_text(lists.flatten(), self.source).cast(pa.large_string())
        nothing, mark = texts_to_arrow(["", _LISTED])
        marked = pc.binary_join_element_wise(nothing, values.fill_null(nothing), mark)
        starts = np.append(0, np.cumsum(to_numpy(pc.list_value_length(lists)), dtype=np.int64))
        return pc.binary_join(pa.LargeListArray.from_arrays(to_arrow(starts), marked), nothing)

    def one(self, cell: Any) -> str:
        if not isinstance(cell, LISTS):
            return self._text(cell)
        return "".join(_LISTED + self._text(value) for value in cell)

    def _text(self, value: object) -> str:
        if isinstance(value := plain(value), (*LISTS, dict)):
            raise not_a_level(self.source, type(value).__name__)
        return "" if value is None else spell(value)

    def labels(self, levels: pa.Array) -> pa.Array:
        if not is_text(levels.type):
            return levels
        return pc.replace_substring(pc.utf8_ltrim(levels, _LISTED), _LISTED, ", ")

    def expr(self, cell: Any, kind: pa.DataType, xp: Any) -> Any:
        return cell if is_text(kind) else None


@public
@dataclass(frozen=True, repr=False)
class Split(Several):
    """The values in cells such as ``"Drama|Crime"``, or in lists, as several levels a row.

    It may stand wherever a column's name may, and is called ``<column>_split``. Its outputs follow
    the table's columns, and take the place of its own. A row's output is the mean of its values'
    outputs, so a new mix of known values has one too.

    Parameters
    ----------
    column : column name
        It holds text or lists.
    separator : str, default ","
        What stands between values in text. Spaces around a value are dropped.

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"genres": ["Drama|Crime", "Drama", "Drama|War", "War"]})
    >>> encoder = cf.FrequencyEncoder(cf.Split("genres", "|")).fit(X)
    >>> encoder.transform_one({"genres": "War|Crime"})
    {'genres_split': 0.375}
    """

    separator: str = ","

    kind, options = "split", ("separator",)
    __repr__ = without_defaults

    def __post_init__(self) -> None:
        if not (isinstance(self.separator, str) and self.separator):
            raise CatfoldError(
                f"separator={self.separator!r} is not valid for column {self.column!r}. "
                "Give text, such as '|'."
            )

    @classmethod
    def from_text(cls, column: str, options: str) -> Self:
        return cls(column, _MARKS.get(options, options) or cls.separator)

    @property
    def name(self) -> str:
        return f"{self.column}_split"

    def tidied(self, spelling: Spelling) -> Self:
        return replace(self, separator=str(replace(spelling, trim=False).tidy_one(self.separator)))

    @property
    def _between(self) -> str:
        return self.separator

    def _cut(self, text: str) -> list[str]:
        return self._cut_list(text.split(self.separator))

    def _cut_list(self, values: list[str]) -> list[str]:
        return [value.strip(SPACES) for value in values]


class _Spaced(dict[int, str]):
    """For `str.translate`: a letter as itself, a sign between spaces, and the rest as a space."""

    def __missing__(self, point: int) -> str:
        letter = chr(point)
        self[point] = letter if category(letter)[0] in "LMN" else " "
        if re.fullmatch(f"[{SIGNS}]", self[point]):
            self[point] = f" {letter} "
        return self[point]


_SPACED = _Spaced()


@public
@dataclass(frozen=True, repr=False)
class Words(Several):
    """The words of a text column, as several levels a row.

    It may stand wherever a column's name may, and is called ``<column>_words``. Its outputs follow
    the table's columns, and take the place of its own. A row's output is the mean of its words'
    outputs, so a new text of known words has one too. A word is a run of letters and digits, in
    any case, or one Chinese or Japanese sign.

    Parameters
    ----------
    column : column name
        It holds text, or lists of it.

    Examples
    --------
    >>> import pandas as pd
    >>> import catfold as cf
    >>> X = pd.DataFrame({"title": ["Fire Officer", "Police Officer", "Fire Chief", "Clerk"]})
    >>> encoder = cf.FrequencyEncoder(cf.Words("title")).fit(X)
    >>> encoder.transform_one({"title": "Chief officer"})
    {'title_words': 0.375}
    """

    kind = "words"
    __repr__ = without_defaults

    @property
    def name(self) -> str:
        return f"{self.column}_words"

    @property
    def _between(self) -> str:
        return " "

    def _cut_list(self, values: list[str]) -> list[str]:
        return self._cut(" ".join(values))

    def _cut(self, text: str) -> list[str]:
        return folded(text).translate(_SPACED).split()


def _values_in(mix: str) -> list[str] | None:
    """If it was a list, or spells one as JSON or Python does, which is how files hold them."""
    if mix.startswith(_LISTED):
        return mix.split(_LISTED)
    if not _SPELT_LIST.fullmatch(mix):
        return None
    try:
        return [
            "" if item.lower() in ("null", "none", "nan") else _literal(item)
            for item in re.findall(_ITEM, mix)
        ]
    except SyntaxError, ValueError:
        return None


def _literal(item: str) -> str:
    value = literal_eval(item) if item.startswith("'") else json.loads(item, strict=False)
    return spell(value).encode().decode()  # which refuses half a surrogate pair


def _as_text(cells: Column, name: str) -> Column:
    if is_text(cells.type):
        return cells
    values, codes = distinct(cells, name, Spelling())
    texts = texts_to_arrow(["" if x is None else spell(plain(x)) for x in values.to_pylist()])
    return texts.take(to_arrow(codes))
