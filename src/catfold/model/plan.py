"""What is encoded, and how. Column names are text here, whatever the frame calls them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import pyarrow as pa

from catfold.errors import CatfoldError, quote, require_columns, warn
from catfold.features.feature import Feature, Need
from catfold.features.field import Field
from catfold.holdouts.folds import FoldRule, Folds
from catfold.holdouts.past import Past, columns_of
from catfold.kernels.arrays import Column, Key
from catfold.keys.number import Number
from catfold.keys.parts import Part
from catfold.keys.roles import NAME_THEM
from catfold.keys.several import Several
from catfold.keys.values import Spelling
from catfold.keys.vocabulary import Read, Vocabulary
from catfold.tallies.measure import Measure
from catfold.tallies.recency import Recency, Window
from catfold.tallies.tallies import Tallies

MOST_COVARIATES = 24
# For each column: its name, its library, that library's name for its type, and the type in Arrow.
type SavedTypes = tuple[tuple[str, str, str, str], ...]


@dataclass(frozen=True, eq=False)
class Plan:
    encoder: str  # the public class, for messages
    inputs: tuple[str, ...]  # every column of the fit, in order
    parts: Mapping[str, Part]  # by the names that keys hold
    fields: tuple[Field, ...]
    measure: Measure
    spelling: Spelling
    skipped: tuple[str, ...] = ()  # left alone, though they may hold categories
    target: str | None = None  # the columns that y and sample_weight named
    weight: str | None = None
    past: Past | None = None  # the holdout, by which later rows are placed in time too
    dropped: tuple[str, ...] = ()  # the holdout's columns if it does not keep them, and mixes
    positional: bool = False  # the fit's columns had no names
    keep: bool = False
    sparse: bool = False
    resampled: bool = False  # the rows had copies, which were weighed as one
    types: SavedTypes = ()  # which `inverse_transform` gives back
    # For each column of a text file that passed through: its name, and its type as Arrow spells it.
    file_types: tuple[tuple[str, str], ...] = ()
    numeric_keys: tuple[Key, ...] = ()  # that only "joint_numeric" reads, and that have no tallies

    # Only the first fit reads the rest.
    holdout: Any = None  # Folds, Past, a splitter, "loo", "ordered" or None
    seed: int = 0
    by: str | None = None  # the column of groups
    given_groups: bool = False  # as an argument, which says which rows belong together
    named: bool = True  # the user chose the columns
    searches: bool = False  # for crosses
    text: Literal[True] | tuple[str, ...] = ()  # the parts whose names are read; or any that gain
    covariates: tuple[str, ...] = ()  # numeric columns that the joint fit allows for
    orders: tuple[tuple[str, pa.Array], ...] = ()  # that the user gave
    exploring: bool = False  # no column is left out or refused, since it is to be judged

    def for_later_rows(self) -> Plan:
        return replace(self, holdout=None, by=None, given_groups=False, covariates=(), orders=())

    @cached_property
    def keys(self) -> list[Key]:
        return list(dict.fromkeys(key for field in self.fields for key in field.chain))

    @cached_property
    def keys_read(self) -> list[Key]:
        """By `transform`."""
        return [*self.keys, *self.numeric_keys]

    def only(self, fields: Iterable[Field]) -> Plan:
        """For adding up later rows in other fields, whatever their times."""
        return replace(self, fields=tuple(fields), past=None, numeric_keys=())

    @cached_property
    def recent_keys(self) -> dict[Recency, list[Key]]:
        """Those that are also tallied by period."""
        found: dict[Recency, dict[Key, None]] = {}
        for field in self.fields:
            for recency in field.recencies:
                found.setdefault(recency, {}).update(dict.fromkeys(field.chain))
        return {recency: list(keys) for recency, keys in found.items()}

    @cached_property
    def tallied_keys(self) -> list[Key]:
        by_period = ((*key, x.name) for x, keys in self.recent_keys.items() for key in keys)
        return [*self.keys, *by_period]

    @cached_property
    def held_keys(self) -> list[Key]:
        """All whose levels a model holds."""
        return [*self.tallied_keys, *self.numeric_keys]

    @property
    def known_at(self) -> str | None:
        return self.past.known_at if self.past else None

    @property
    def needs_times(self) -> bool:
        """Otherwise the times of later rows serve only a warning, and they may do without."""
        return isinstance(self.holdout, Past) or bool(self.recent_keys)

    @property
    def passed_over(self) -> tuple[type[Exception], ...]:
        """The errors in reading times that are no reason to stop."""
        return () if self.needs_times else (CatfoldError,)

    def lets_go(self, recency: Recency) -> bool:
        """Whether old periods need not be added up. An update's dates may yet prove far off."""
        return isinstance(recency, Window) and self.holdout is not None

    def for_table(self, names: Sequence[str]) -> Plan:
        """For later rows, which may lack the times that are not needed."""
        past = self.past
        if past and self.needs_times:
            require_columns([past.time], names)
        if not past or set(columns_of(past)) <= set(names):
            return self
        timed = past.time in names
        return replace(self, past=replace(past, known_at=None) if timed else None)

    @cached_property
    def parts_read(self) -> list[Part]:
        return [self.parts[x] for x in dict.fromkeys(n for key in self.keys_read for n in key)]

    @cached_property
    def columns_read(self) -> list[str]:
        """By `transform`."""
        amounts = (str(feature.amount) for feature in self.features if feature.reads_amount)
        return list(dict.fromkeys([*(part.source for part in self.parts_read), *amounts]))

    @cached_property
    def amounts(self) -> list[str]:
        """The columns that are added up beside the labels."""
        return list(dict.fromkeys(x.amount for x in self.features if x.amount is not None))

    def with_amounts(self) -> Plan:
        """With the parts that read those."""
        parts = {part.name: part for part in map(Number, self.amounts)}
        return replace(self, parts={**self.parts, **parts}) if parts else self

    @property
    def later_inputs(self) -> list[str]:
        """The fit's columns, less those that come with the labels, which new rows lack."""
        lacking = {self.target, self.weight, self.known_at} - set(self.columns_read)
        return [name for name in self.inputs if name not in lacking]

    @property
    def no_tallies(self) -> Tallies:
        return Tallies(Vocabulary({}, self.spelling))

    def several(self, key: Key) -> Several | None:
        """Its part that has several levels a row."""
        return next((x for x in map(self.parts.get, key) if isinstance(x, Several)), None)

    @property
    def may_hold_lists(self) -> set[str]:
        others = {x.source for x in self.parts.values() if not isinstance(x, Several)}
        return {x.source for x in self.parts.values()} - others

    def label(self, field: Field) -> str:
        """Beside a count of its levels, which for several a row is one of whole cells."""
        return f"{field.name} mixes" if self.several(field.key) else field.name

    def shown(self, vocabulary: Vocabulary) -> Vocabulary:
        """With labels for people in place of the levels of parts."""
        levels = dict(vocabulary.levels)
        for name, part in self.parts.items():
            if (own := levels.get((name,))) is not None:
                levels[name,] = replace(own, values=part.labels(own.values))
        return replace(vocabulary, levels=levels)

    def reader(self, columns: Mapping[str, Column]) -> Read:
        return lambda name: self.parts[name].array(columns[self.parts[name].source])

    @property
    def others(self) -> list[str]:
        """The first columns that are not levels as they stand. They help to tell rows apart."""
        read = {*(part.name for part in self.parts_read), self.target, self.weight}
        return list(islice((name for name in self.inputs if name not in read), MOST_COVARIATES))

    @cached_property
    def features(self) -> list[Feature]:
        """Fields share theirs as a rule, so there are few."""
        return list(dict.fromkeys(feature for field in self.fields for feature in field.features))

    @cached_property
    def needs(self) -> dict[Need, Feature]:
        """Each need, with a feature that has it."""
        return {need: feature for feature in self.features for need in feature.needs}

    @property
    def fits_jointly(self) -> bool:
        return self.searches or Need.JOINT_FIT in self.needs

    @property
    def has_auto_half_life(self) -> bool:
        return self.past is not None and self.past.half_life == "auto"

    @property
    def seeks_half_life(self) -> bool:
        return self.has_auto_half_life and isinstance(self.holdout, Past)

    @property
    def needs_sample(self) -> bool:
        return self.fits_jointly or self.seeks_half_life

    @property
    def noise(self) -> float:
        return max((feature.noise for feature in self.features), default=0.0)

    @property
    def holds_out(self) -> bool:
        """Whether the training rows get other values than new ones."""
        return any(field.holdout for field in self.fields)

    @property
    def row_by_row(self) -> bool:
        return isinstance(self.holdout, Past | str)

    @property
    def fold_rule(self) -> FoldRule | None:
        return FoldRule(self.holdout.n, self.seed) if isinstance(self.holdout, Folds) else None

    @property
    def has_groups(self) -> bool:
        return self.holdout is not None and (self.given_groups or self.by is not None)

    def with_reserved(self, columns: Iterable[str]) -> list[str]:
        """These columns, and those of the labels, the weights, the holdout and the amounts."""
        holdout = self.past or (self.holdout if self.by is None else None)
        reserved = reserved_columns(holdout, self.target, self.weight, self.by)
        return list(dict.fromkeys([*columns, *reserved, *self.amounts]))

    def minds_copies(self, training: bool) -> bool:
        """Under `Past` a copy is no earlier than its row. `groups` say what belongs together."""
        exposed = training and not isinstance(self.holdout, Past | None)
        return (exposed or isinstance(self.holdout, Folds)) and not self.given_groups

    def field(self, column: Any) -> Field:
        """By a column's name, a part, a cross's tuple or a cross's name."""
        items = column if isinstance(column, tuple | list) else [column]
        names = tuple(item.name if isinstance(item, Part) else str(item) for item in items)
        if self.positional:
            names = tuple(f"x{name}" if name[:1].isdigit() else name for name in names)
        for field in self.fields:
            if names in (field.columns, (field.name,)):
                return field
        self.require_fields(f"show of column {column!r}")
        encoded = quote((field.name for field in self.fields), 20)
        raise CatfoldError(f"column {column!r} is not encoded. Choose one of {encoded}.")

    def require_fields(self, purpose: str) -> None:
        if not self.fields:
            raise CatfoldError(
                f"no column is encoded, so there is nothing to {purpose}. {NAME_THEM}."
            )

    def without_grouped(self, inside: Collection[Key]) -> Plan:
        """Leave out, or if they were named warn of, fields whose levels each lie in one group."""
        grouped = [field for field in self.fields if field.key in inside and len(field.chain) == 1]
        read_in_parts = () if self.text is True else self.text
        grouped = [x for x in grouped if not (self.several(x.key) or x.name in read_in_parts)]
        left_out = [f for f in grouped if not (self.named or f.is_cross) and f.name in self.inputs]
        reason = "each level lies in one group, so training rows would see only the prior"
        if named := [field.name for field in grouped if field not in left_out]:
            warn(
                f"in column {quote(named)}, {reason}. "
                "Leave it out of `columns`, or group by another. To learn from its names alone, "
                "list it in TableEncoder's `text`."
            )
        kept = tuple(field for field in self.fields if field not in left_out)
        names = [field.name for field in left_out]
        if not kept:
            raise CatfoldError(
                f"no column is left to encode: in {quote(names)}, {reason}. Use other folds."
            )
        return replace(self, fields=kept, skipped=(*self.skipped, *names))


def reserved_columns(holdout: Any, *named: str | None) -> list[str]:
    """Those that are `named`, and those that the holdout reads."""
    times = columns_of(holdout) if isinstance(holdout, Past) else []
    own = [holdout.by] if isinstance(holdout, Folds) else times
    return [name for name in (*named, *own) if name is not None]


def column_name(argument: Any, positional: bool) -> str | None:
    """The column that `y`, `sample_weight` or `groups` names, unless it holds the values."""
    if not isinstance(argument, str | int):
        return None
    return f"x{argument}" if positional and isinstance(argument, int) else str(argument)
