"""The target as one 2-D float array: a row for numbers, the positive class, or each class."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from catfold.errors import CatfoldError, quote, warn
from catfold.kernels.arrays import Codes, Column, Floats, Mask, gather, ordinary, to_numpy
from catfold.kernels.limits import MAX_CLASSES, require_memory
from catfold.keys.distinct import distinct
from catfold.keys.values import Spelling, is_number, plain

YES_OR_NO = {"yes", "no", "y", "n", "true", "false", "t", "f"}


@dataclass(frozen=True)
class Target:
    """How labels become numbers."""

    classes: tuple[Any, ...] = ()  # in sorted or declared order; none if numbers are averaged
    positive: Any = None  # with two classes, the one whose share is reported
    center: float = 0.0  # taken off numbers far from zero, so that their squares keep precision
    zero_one: bool = False  # numbers that are all 0 or 1
    declared: tuple[Any, ...] = ()  # the order that a categorical target came with
    rates: bool = False  # numbers from 0 to 1 in rows that stand for many: shares of 0/1 trials
    grows: bool = False  # it began with one class, so two do not settle that it is binary

    @property
    def kind(self) -> str:
        if self.classes:
            return "binary" if self.positive is not None else "multiclass"
        return "binary" if self.zero_one else "continuous"

    @property
    def event(self) -> Any:
        """The positive class, which for numbers that are all 0 or 1 is 1."""
        return 1 if self.zero_one else self.positive

    @property
    def reported(self) -> tuple[Any, ...]:
        """The class behind each row of the array; (None,) for numbers."""
        return self.classes if self.kind == "multiclass" else (self.positive,)

    def union(self, other: Target, target_type: str, positive: Any) -> Target:
        """The target of both sets of rows together."""
        if not self.classes and not other.classes:
            zero_one, rates = self.zero_one and other.zero_one, self.rates and other.rates
            return replace(self, zero_one=zero_one, rates=rates)
        both = self.classes and other.classes
        if not both or isinstance(self.classes[0], str) != isinstance(other.classes[0], str):
            ours, theirs = (quote(t.classes) or "numbers" for t in (self, other))
            raise CatfoldError(
                f"the target was {ours} before but is {theirs} now. Use one kind of label."
            )
        return _with_classes({*self.classes, *other.classes}, self.declared, target_type, positive)


@dataclass(frozen=True)
class Labels:
    """The target of each row, centred. A row without one has value 0 and weight 0."""

    target: Target
    values: Floats  # (outputs, rows)
    weight: Floats | None  # None if every row counts once
    counted: bool = False  # a row stands for as many rows as it weighs

    def take(self, rows: Codes) -> Labels:
        weight = None if self.weight is None else self.weight[rows]
        return replace(self, values=self.values.take(rows, axis=1), weight=weight)

    def relative_weight(self) -> Floats | None:
        """The weights, scaled to add up to the number of equal rows that would be as reliable."""
        if self.weight is None or not self.weight.any():
            return self.weight
        weight: Floats = self.weight / self.weight.max()
        return weight * float(weight.sum() / (weight**2).sum())


def read_labels(
    y: Column, weight: Floats | None, target_type: str, positive: Any, counted: bool = False
) -> Labels:
    """Work out the kind of target and turn it into numbers. Missing labels teach nothing."""
    y = ordinary(y)
    if y.null_count == len(y):
        return Labels(Target(zero_one=True), np.zeros((1, len(y))), np.zeros(len(y)))
    if pa.types.is_temporal(y.type) and target_type in ("auto", "continuous"):
        raise CatfoldError(f"the target holds {y.type}. Turn it into numbers, such as seconds.")
    if is_number(y.type) and target_type in ("auto", "continuous") and positive is None:
        target, values, missing = _read_numbers(y, counted)
    elif target_type == "continuous":
        try:
            target, values, missing = _read_numbers(y.cast(pa.float64()), counted)
        except pa.ArrowException:
            found = quote(distinct(y, "y", Spelling())[0].drop_null()[:6].to_pylist())
            raise CatfoldError(
                f"target_type is 'continuous', but the target holds {found}. Give numbers."
            ) from None
    else:
        target, values, missing = _read_classes(y, target_type, positive)
    if target_type == "continuous":
        target = replace(target, zero_one=False)
    if missing is not None and missing.any():
        weight = np.where(missing, 0.0, 1.0 if weight is None else weight)
    return Labels(target, values, weight, counted)


def warn_if_class_codes(labels: Labels) -> None:
    """Whole numbers from 0 or 1 may be counts to average or classes to keep apart."""
    if labels.target.kind != "continuous" or labels.target.center:
        return
    values = labels.values[0] if labels.weight is None else labels.values[0, labels.weight > 0]
    head = values[:1_000]
    if not len(head) or head.max() > 20 or (head != np.trunc(head)).any():
        return
    low, high = values.min(), values.max()
    count = int(high - low + 1)
    if low not in (0, 1) or not 3 <= count <= 20 or len(values) < 4 * count:
        return
    codes = values.astype(np.int8)
    if (codes == values).all() and np.bincount(codes)[int(low) :].all():
        warn(
            f"the target holds the whole numbers {low:.0f} to {high:.0f}, which were averaged. Set "
            "target_type='multiclass' if they are classes, or target_type='continuous' if not."
        )


def read_weights(column: Column) -> Floats:
    column = ordinary(column)
    if not (is_number(column.type) or pa.types.is_boolean(column.type)):
        raise CatfoldError(f"sample_weight holds {column.type} values. Give numbers.")
    weight = to_numpy(column.cast(pa.float64(), safe=False), np.nan)
    if len(weight) and not (weight.min() >= 0 and weight.max() < np.inf):
        raise CatfoldError(
            "sample_weight has negative, missing or infinite values. "
            "Give finite weights of 0 or more."
        )
    return weight


def _read_numbers(y: Column, counted: bool) -> tuple[Target, Floats, Mask | None]:
    if pa.types.is_decimal(y.type):
        y = y.cast(pa.float64())
    raw = to_numpy(y, np.nan)
    low, high = float(raw.min()), float(raw.max())
    missing, known = None, raw
    if low != low:
        missing = np.isnan(raw)
        known = raw[~missing]
        low, high = float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))
    if len(known) and max(-low, high) > 1e60:
        raise CatfoldError("the target holds an infinity, or a number over 1e60. Drop or cap it.")
    are_shares = low >= 0 and high <= 1
    zero_one = are_shares and (raw.dtype.kind != "f" or bool((known == np.rint(known)).all()))
    rates = counted and are_shares
    # A median, so that one wild label cannot cost the others their precision.
    sample = np.sort(known[:: max(1, len(known) // 101)]) if len(known) else np.zeros(1)
    lower, middle, upper = (float(sample[len(sample) * q // 4]) for q in (1, 2, 3))
    center = middle if not (zero_one or rates) and abs(middle) > 100 * (upper - lower) else 0.0
    values = raw.astype(np.float64, copy=False)
    values = values - center if center else values
    if missing is not None:
        values = np.where(missing, 0.0, values)
    return Target(center=center, zero_one=zero_one, rates=rates), values[None], missing


def _read_classes(y: Column, target_type: str, positive: Any) -> tuple[Target, Floats, Mask | None]:
    found, codes = distinct(y, "y", Spelling())
    if len(found) - found.null_count > MAX_CLASSES:
        raise too_many_classes(found[:5].to_pylist())
    labels = [class_label(value) for value in found.to_pylist()]
    if any(label in (np.inf, -np.inf) for label in labels):
        raise CatfoldError("the target holds an infinity. Drop those rows.")
    declared: tuple[Any, ...] = ()
    if pa.types.is_dictionary(y.type) and y.type.ordered:
        first = y.chunk(0) if isinstance(y, pa.ChunkedArray) else y
        declared = tuple(map(class_label, first.dictionary.to_pylist()))
    present = {False, True} if pa.types.is_boolean(found.type) else set(labels) - {None}
    target = _with_classes(present, declared, target_type, positive)
    what = f"a target of {len(present):,} classes and {len(y):,} rows"
    require_memory(8 * len(target.reported) * len(y), what, "Group the rare classes.")
    member = np.array([[label == name for label in labels] for name in target.reported], float)
    is_missing = np.array([label is None for label in labels])
    missing = gather(is_missing, codes) if found.null_count else None
    return target, member.take(codes, axis=1), missing


def class_label(value: Any) -> Any:
    """A class label that JSON can hold."""
    value = plain(value)
    if isinstance(value, float | Decimal) and np.isfinite(float(value)):
        return int(value) if value == int(value) else float(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def too_many_classes(examples: list[Any]) -> CatfoldError:
    return CatfoldError(
        f"the target has over {MAX_CLASSES:,} classes, such as {quote(examples[:5])}. If these are "
        "amounts, make them numbers or set target_type='continuous'; else group the rare classes."
    )


def _with_classes(
    found: set[Any], declared: tuple[Any, ...], target_type: str, positive: Any
) -> Target:
    place = {label: position for position, label in enumerate(declared)}
    classes = tuple(sorted(found, key=lambda label: (place.get(label, len(place)), label)))
    if len(classes) > MAX_CLASSES:
        raise too_many_classes(list(classes))
    if len(classes) > 2 and (target_type == "binary" or positive is not None):
        raise CatfoldError(
            f"a binary target is needed, but this one has {len(classes):,} classes: "
            f"{quote(classes)}. Make it two, for example with y == 'the event'."
        )
    if len(classes) > 2 or target_type == "multiclass" or not classes:
        return Target(classes, declared=declared)
    if positive is None:
        only_zeros = classes == (0,)  # the event of a 0/1 target is 1, even before one is seen
        return Target(classes, 1 if only_zeros else classes[-1], declared=declared)
    positive = class_label(positive)
    if positive not in classes and len(classes) == 2:
        raise CatfoldError(
            f"positive={positive!r} is not a class of the target. Use one of {quote(classes)}."
        )
    event = classes[classes.index(positive)] if positive in classes else positive
    return Target(classes, event, declared=declared)
