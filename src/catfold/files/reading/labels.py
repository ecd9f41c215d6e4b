"""Reading a target column from text: numbers, booleans or classes."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError, quote
from catfold.files.reading.numbers import NA_MARKERS, NumberReader, trimmed_cells
from catfold.files.reading.table import Table
from catfold.kernels.arrays import Column, sum_by, texts_to_arrow, to_arrow
from catfold.kernels.limits import MAX_CLASSES
from catfold.keys.values import DIGIT_GAPS, parse
from catfold.tallies.target import YES_OR_NO, too_many_classes

_FIGURE = re.compile(rf"[-+\u2212]?[0-9]+([.,{DIGIT_GAPS}][0-9]+)*")
_CURRENCY = (
    r"\w{0,2}[$¢-¥\u20a0-\u20c0฿]|AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR"
    r"|ILS|INR|JPY|KES|KRW|MXN|MYR|NGN|NOK|NZD|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD"
    r"|VND|ZAR|(S?Fr|[kK]r|R[sp]|zł|Kč|Ft|lei|\u0440\u0443\u0431)\.?|円|元|원"
)
_MONEY = re.compile(rf"[-(]?(({_CURRENCY})\s?#|#\s?({_CURRENCY}))(\.?[-\u2013])?\)?")
_MANY = 20  # more values of one measure than people keep apart as classes


class LabelReader:
    """Spellings that differ in case are one class, under a `known` one or else the commonest."""

    def __init__(
        self,
        table: Table,
        name: str,
        numbers: NumberReader,
        target_type: str,
        known: tuple[Any, ...] = (),
    ) -> None:
        self.name, self.numbers = name, numbers
        self.classes: dict[str, Any] | None = None
        profile = numbers.profiles[name]
        mostly_numbers = 2 * (profile.numbers + profile.amounts) >= profile.cells
        numeric = target_type == "continuous" or (mostly_numbers and target_type == "auto")
        known_texts = [label for label in known if isinstance(label, str)]
        # Later rows may happen to hold only classes such as None or 2.
        if not known_texts and (numeric or not profile.odd):
            numbers.require_numbers(name, "the target")
            return
        spellings = _count_spellings(table, name)
        if target_type == "auto" and not known and (amount := _amount_among(spellings)):
            raise CatfoldError(
                f"the target {name!r} has {quote([amount])}, which looks like an amount, but each "
                "would become a class. Leave only the number in each cell or, if these are "
                "classes, pass --target-type multiclass or --target-type binary."
            )
        if target_type != "multiclass" and (header := _header_among(spellings, name, known)):
            raise CatfoldError(
                f"the target {name!r} has its own name, {header!r}, as a rare class, so a header "
                "may be among the rows. Remove that row or, if it is a class, pass "
                "--target-type multiclass."
            )
        classes: dict[str, Any] = {}
        for text in known_texts + sorted(spellings, key=lambda text: (-spellings[text], text)):
            classes.setdefault(text.casefold(), text)
        markers = [x for x in classes if re.match(NA_MARKERS, x) and classes[x] not in known_texts]
        others = set(classes) - set(markers)
        if markers and len(others) <= 2 and target_type != "multiclass":
            if len(classes) > 2 and target_type == "auto" and not others <= YES_OR_NO:
                raise CatfoldError(
                    f"in the target {name!r}, {quote(classes[text] for text in markers)} could be "
                    "a class or a missing label. "
                    "Pass --target-type multiclass or --target-type binary."
                )
            if len(classes) > 2 or others <= YES_OR_NO:
                classes = {text: classes[text] for text in others}
        if set(classes) <= {"true", "false"} and not known_texts:
            classes = {text: text == "true" for text in classes}
        self.classes = dict(sorted(classes.items()))

    def read(self, column: Column) -> Column:
        if self.classes is None:
            return self.numbers.read(self.name, column)
        texts, codes = trimmed_cells(column)
        place = {text: at for at, text in enumerate(self.classes)}
        places = [place.get(text and text.casefold(), -1) for text in texts.to_pylist()]
        found = np.array(places, np.int32)[codes]
        labels = list(self.classes.values())
        booleans = True in labels or False in labels
        entries = to_arrow(np.array(labels)) if booleans else texts_to_arrow(labels)
        # Declared in an order that ignores case, so that Yes comes after no.
        return pa.DictionaryArray.from_arrays(to_arrow(found, found < 0), entries, ordered=True)

    def label(self, text: str) -> Any:
        """The class that an option such as --positive names."""
        if self.classes is None:
            return typed_label(text)
        return self.classes.get(text.strip().casefold(), text)


def typed_label(text: str) -> Any:
    number = parse(text, "number")
    return text if number is None else number


def _amount_among(spellings: Counter[str]) -> str | None:
    """A cell, if most are numbers with a unit. "Grade 2" and "36 months" are few, and recur."""
    by_shape: dict[str, list[str]] = {}
    for text in filter(_FIGURE.search, spellings):
        shape = _FIGURE.sub("#", text).replace(" ", "")
        by_shape.setdefault("money" if _MONEY.fullmatch(shape) else shape, []).append(text)
    for shape, texts in by_shape.items():
        rows, many = sum(spellings[text] for text in texts), len(texts) > _MANY
        has_unit = shape.startswith("#") and shape.count("#") == 1 and len(shape) > 1
        fractions = len(texts) > 3 and any(re.search("[0-9][.,][0-9]", text) for text in texts)
        seldom_recur = 2 * len(texts) > rows and (fractions or (many and " " in texts[0]))
        measured = shape == "money" or (many and has_unit) or seldom_recur
        if measured and 3 * rows >= spellings.total():
            return texts[0]
    return None


def _header_among(spellings: Counter[str], name: str, known: tuple[Any, ...]) -> str | None:
    """The name, as a class far rarer than two others. Beside n, a y is only a rare yes."""
    classes: Counter[str] = Counter()
    for text, rows in spellings.items():
        classes[text.casefold()] += 0 if re.match(NA_MARKERS, text.casefold()) else rows
    own = name.strip().casefold()
    rows, others = classes.pop(own, 0), sorted((+classes).values())
    if not rows or len(others) < 2 or 3 * rows > others[len(others) // 2]:
        return None
    if (own == "y" and "n" in classes) or own in (str(label).casefold() for label in known):
        return None
    return next(text for text in spellings if text.casefold() == own)


def _count_spellings(table: Table, name: str) -> Counter[str]:
    spellings: Counter[str] = Counter()
    for batch in table.batches("Checking", [name]):
        texts, codes = trimmed_cells(batch[name])
        if len(texts) + len(spellings) > 10 * MAX_CLASSES:
            raise too_many_classes(texts[:5].to_pylist())
        for text, rows in zip(texts.to_pylist(), sum_by(codes, None, len(texts)), strict=True):
            if text is not None:
                spellings[text] += int(rows)
    return spellings
