"""One field's way from codes to tallies, lookup tables and training values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from catfold.features.build import build_outputs
from catfold.features.by_row import VisibleInMemory, visible_values
from catfold.features.output import Output
from catfold.features.smoothed import Smoothed
from catfold.features.smoothing.quantile import SortedLabels
from catfold.holdouts.noise import Noise, target_deviation
from catfold.kernels.arrays import Codes, Floats, Key, Numbers, gather, sum_by
from catfold.kernels.limits import require_tally_room
from catfold.model.plan import Field, Plan
from catfold.model.rows import Rows, Split, require_two_folds
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Counts, Tally, Terms
from catfold.tallies.target import Labels


@dataclass(frozen=True)
class Part:
    """What one field adds to the model."""

    counts: Mapping[Key, Counts]
    labelled: Mapping[Key, Tally]
    outputs: list[Output]
    values: dict[str, Numbers]


@dataclass(frozen=True)
class Job:
    """Takes one field from codes to values, so that only its own fold tables are held."""

    settings: Settings
    tallies: Tallies
    rows: Rows
    terms: Terms | None
    codes: Mapping[Key, Codes]
    split: Split
    training: bool
    plan: Plan
    sorted_labels: SortedLabels | None
    overall_seen: Tally | None  # what each row sees of all levels, if it has a visible

    @classmethod
    def of(
        cls,
        settings: Settings,
        plan: Plan,
        tallies: Tallies,
        rows: Rows,
        labels: Labels | None,
        codes: Mapping[Key, Codes],
        split: Split,
        training: bool,
    ) -> "Job":
        """Work out, once, what all fields share."""
        terms = sorted_labels = overall_seen = None
        if labels:
            terms = Terms.of(labels)
            if split.folds is not None:
                require_two_folds(_labelled_by_fold(split.folds, terms.weight), rows.size)
            if settings.quantile is not None:
                sorted_labels = SortedLabels.of(labels, settings.quantile, split.folds, split.count)
            if split.visible:
                needed = terms if settings.noise else _row_terms(settings, terms)
                overall_seen = needed.add_up(split.visible.adder(None))
        return cls(
            settings,
            tallies,
            rows,
            terms,
            codes,
            split,
            training,
            plan,
            sorted_labels,
            overall_seen,
        )

    def run(self, field: Field) -> Part:
        settings, counts, labelled = self.settings, {}, {}
        for key in field.chain:
            codes, size = self.codes[key], self.tallies.vocabulary.size(key)
            counts[key], tally = tally_key(
                settings, key, codes, size, self.rows, self.terms, self.split
            )
            if tally:
                labelled[key] = tally
        tallies = replace(self.tallies, counts=counts, labelled=labelled)
        quantiles = (self.sorted_labels, self.codes) if self.sorted_labels else None
        outputs, smoothed = build_outputs(settings, tallies, field, self.plan, quantiles)
        values, noise = self._row_by_row(outputs, smoothed), Noise(settings.seed)
        for output in outputs if self.training else []:
            if output.name not in values:
                values[output.name] = training_values(output, self.codes, self.split.folds, noise)
        totals = {key: tally.total for key, tally in labelled.items()}
        counts = {key: counted.total for key, counted in counts.items()}
        return Part(counts, totals, [output.for_new_rows() for output in outputs], values)

    def _row_by_row(self, outputs: list[Output], smoothed: list[Smoothed]) -> dict[str, Numbers]:
        if not (self.split.visible and self.terms and self.overall_seen):
            return {}
        settings, values = self.settings, {}
        visible = VisibleInMemory(
            self.split.visible,
            _row_terms(settings, self.terms),
            self.rows.weight,
            self.codes,
            settings.counted,
            self.overall_seen,
        )
        for output, row, (column,) in visible_values(settings, outputs, smoothed, visible):
            if output.noise is not None:
                deviation = settings.noise * target_deviation(self.overall_seen)[row, 0]
                column = Noise(settings.seed).add(output.name, column, deviation)
            values[output.name] = column.astype(output.dtype, copy=False)
        return values


def _row_terms(settings: Settings, terms: Terms) -> Terms:
    """What must be added up for every single row: no more than its features read."""
    if settings.spread:
        return terms
    uneven = terms.uneven if "woe" in settings.feature_names else None
    return replace(terms, uneven=uneven).without_squares()


def tally_key(
    settings: Settings,
    key: Key,
    codes: Codes,
    size: int,
    rows: Rows,
    terms: Terms | None,
    split: Split,
) -> tuple[Counts, Tally | None]:
    tally, grouped = None, rows.groups is not None
    if terms is not None:
        require_tally_room(key, size, len(terms.sums), split.count)
        tally = terms.tally(codes, size, split.folds, split.count)
        if terms.weight is None:  # every row is labelled and counts once
            total = tally.total.weight[0]
            return Counts(total, total, tally.weight if grouped else None), tally
    split = split if grouped else Split()
    return Counts.of(codes, rows.weight, size, settings.counted, split.folds, split.count), tally


def training_values(
    output: Output,
    codes: Mapping[Key, Codes],
    folds: Codes | None,
    noise: Noise,
) -> Numbers:
    """One output for training rows, with their noise."""
    values = output.training_values(codes, folds)
    if output.noise is None:
        return values
    return noise.add(
        output.name, values, output.noise[0] if folds is None else gather(output.noise, folds)
    )


def _labelled_by_fold(folds: Codes, weight: Floats | None) -> Floats:
    """Enough of the weight in each fold to tell whether two have any. The first rows usually do."""
    head = sum_by(folds[:100], None if weight is None else weight[:100], 2)
    return head if np.count_nonzero(head) > 1 else sum_by(folds, weight, 2)
