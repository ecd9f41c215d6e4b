"""The one fit. A source adds up its rows where they are, and all that follows is the same."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from typing import Any

from catfold.features.feature import Need
from catfold.features.field import Field
from catfold.features.guess import Guess
from catfold.features.mixes import Mixes
from catfold.features.output import Output
from catfold.holdouts.copies import Copies
from catfold.holdouts.hazards import warn_of_small_folds
from catfold.kernels import threads
from catfold.kernels.arrays import Key
from catfold.keys.vocabulary import Vocabulary
from catfold.model import checks
from catfold.model.crosses import with_crosses
from catfold.model.half_life import with_half_lives
from catfold.model.joint import Joint
from catfold.model.model import Model
from catfold.model.numeric import with_numbers
from catfold.model.overlap import Fingerprint
from catfold.model.plan import Plan
from catfold.model.recent_checks import warn_if_thin, warn_of_training_gaps
from catfold.model.sample import Sample, sample_size
from catfold.model.unseen import Watch
from catfold.model.weights import warn_if_constant
from catfold.tallies.periods import trimmed
from catfold.tallies.tallies import Tallies


class Source(ABC):
    """The rows of one fit. `fit` calls these methods in this order, and only those that it needs.

    A source knows its table, the keys and the measure, and never what a feature computes.
    """

    holds_rows = False  # so that it can serve a feature that does not add up
    label_name: str | None = None  # what y calls itself
    size: int | None = None  # known by the time that the rows are added up
    folds = 1  # that `add_up` has kept apart

    def __init__(self) -> None:
        self.outputs: list[Output] = []

    def check(self, plan: Plan, training: bool) -> None:
        """Refuse what this source cannot do, or can already see to be useless."""
        return

    @abstractmethod
    def inside_groups(self, plan: Plan) -> Collection[Key]:
        """The fields' keys whose levels each lie in one group."""

    @abstractmethod
    def copies(self, plan: Plan) -> Copies | None: ...

    @abstractmethod
    def keep_together(self, plan: Plan, copies: Copies) -> None:
        """From here on, give those rows one group and one weight."""

    @abstractmethod
    def sample(self, plan: Plan, size: int) -> Sample | None:
        """None if there are no rows."""

    @abstractmethod
    def add_up(self, plan: Plan, training: bool) -> Tallies:
        """By fold, if `training`. A source that holds its rows may leave the sums to `tally`."""

    def tally(self, field: Field, tallies: Tallies) -> Tallies:
        """`tallies`, with the sums of this field."""
        return tallies

    def find(self, plan: Plan, vocabulary: Vocabulary) -> None:
        """Get ready for outputs of the plan's `numeric_keys`."""
        return

    def emit(self, outputs: list[Output]) -> None:
        """Take one field's outputs with their training tables, which the model will not keep."""
        self.outputs += outputs

    def fingerprint(self, plan: Plan, tallies: Tallies) -> Fingerprint | None:
        return None


def fit(plan: Plan, source: Source, training: bool = False, complete: bool = True) -> Model:
    """If `training`, the source is given what it needs to encode its own rows.

    Unless the fit is `complete`, updates will follow.
    """
    if source.size == 0:
        raise checks.no_rows()
    if not plan.fields:
        return Model.passing_through(plan)
    checks.require_possible(plan, in_one_piece=source.holds_rows and complete)
    source.check(plan, training)
    most_sampled = sample_size(plan)  # before any field is left out: batches sample as they look
    if plan.has_groups and not plan.exploring:
        plan = plan.without_grouped(source.inside_groups(plan))
    if plan.minds_copies(training) and (copies := source.copies(plan)):
        copies.warn(shared=plan.fold_rule is not None)
        if plan.fold_rule:
            source.keep_together(plan, copies)
            plan = replace(plan, resampled=not copies.by_class)
    sample = source.sample(plan, most_sampled) if plan.needs_sample else None
    joint = Joint.of(plan, sample) if sample is not None and plan.fits_jointly else None
    plan = with_crosses(plan, joint) if joint and plan.searches else plan
    plan = with_half_lives(plan, sample) if sample and plan.seeks_half_life else plan

    tallies = source.add_up(plan, training)
    if not source.holds_rows:
        checks.require_tallied(plan, tallies)
    for name, order in plan.orders:
        tallies = tallies.declare(name, order) if (name,) in plan.keys else tallies
    if training and (source.folds > 1 or plan.holdout == "loo"):
        masking = 0.0 if Need.TWO_CLASSES in plan.needs else plan.noise  # odds get no noise
        levels_a_row = max(map(tallies.vocabulary.size, plan.keys)) / (source.size or 1)
        warn_of_small_folds(source.folds if source.folds > 1 else None, masking, levels_a_row)

    tallies, outputs, watches, guesses = fit_fields(plan, tallies, source, training)
    for feature in {x.name: x for x in plan.features if Need.JOINT_FIT in x.needs}.values():
        assert joint
        if Need.BINS in feature.needs:
            plan, joint, tallies = with_numbers(plan, joint, tallies)
            if training:
                source.find(plan, tallies.vocabulary)
        effects, named = joint.outputs(feature, tallies, cross_fitted=source.folds > 1)
        if training:
            source.emit(effects)
        outputs += tuple(output.for_new_rows() for output in effects)
        guesses += tuple(named)
    fingerprint = source.fingerprint(plan, tallies) if plan.holds_out else None
    model = Model(plan.for_later_rows(), tallies, outputs, watches, guesses, fingerprint)
    if not plan.exploring:
        checks.require_sound(model, source.label_name, complete)
        warn_if_thin(plan, tallies)
        if training:
            warn_of_training_gaps(plan, tallies)
    return model


def fit_fields(
    plan: Plan, tallies: Tallies, source: Source | None = None, training: bool = False
) -> tuple[Tallies, tuple[Output, ...], tuple[Watch, ...], tuple[Guess, ...]]:
    """Takes each field from sums to values in turn, so that only its own fold tables are held."""
    tallies = trimmed(tallies, plan.recent_keys)
    # In this order, whichever thread is first.
    counts: dict[Key, Any] = {key: tallies.counts.get(key) for key in plan.tallied_keys}
    labelled = {key: own for key, own in tallies.labelled.items() if key in counts}

    def fit_field(field: Field) -> tuple[list[Output], list[Watch], list[Guess]]:
        own = source.tally(field, tallies) if source else tallies
        if training and field is plan.fields[0]:  # any one field's sums show the folds' labels
            checks.warn_of_pure_folds(plan, field.key, own)
        mixes = (part := plan.several(field.key)) and Mixes.of(part, field, own)
        read, outputs, guesses = mixes.tallies if mixes else own, [], list[Guess]()
        for feature in field.features_for(read):
            outputs += (made := feature.all_outputs(field, read))
            if source and training and Need.LABELS in feature.needs:
                checks.require_held_out(feature, made, source.folds, plan.row_by_row)
        warn_if_constant(plan, read, field, outputs)
        watches = list(Watch.of(field, read))
        if mixes:
            guesses.append(mixes.guess(outputs, watches[0].unknown if watches else None))
            outputs, watches = mixes.averaged(outputs), []
        if source and training:
            source.emit(outputs)
        for key in field.chain:
            counts[key] = own.counts[key].total
            if own.labelled:
                labelled[key] = own.labelled[key].total
        return [output.for_new_rows() for output in outputs], watches, guesses

    # The largest go first, so that the threads finish together.
    size = tallies.vocabulary.size
    by_size = sorted(plan.fields, key=lambda field: -size(field.key))
    work = size(by_size[0].key) * (source.folds if source else 1)
    work = max(work, source.size or 0) if source and source.holds_rows else work
    done = dict(zip(by_size, threads.spread(fit_field, by_size, work), strict=True))
    made = (tuple(chain(*lists)) for lists in zip(*map(done.__getitem__, plan.fields), strict=True))
    vocabulary = tallies.vocabulary.only(plan.held_keys)
    tallies = replace(tallies, vocabulary=vocabulary, counts=counts, labelled=labelled, rows=None)
    outputs, watches, guesses = made
    return tallies, outputs, watches, guesses
