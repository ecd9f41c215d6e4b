"""What a fit refuses. It reads the plan and the tallies, so it holds on every route."""

import re

import numpy as np

from catfold.errors import CatfoldError, LeakageWarning, quote, warn
from catfold.features.feature import Feature, Need
from catfold.features.output import Output
from catfold.features.smoothing.statistic import has_one_class
from catfold.kernels.arrays import Codes, Floats, Key, Numbers, to_arrow
from catfold.keys.levels import Levels
from catfold.keys.values import parse
from catfold.model.model import Model
from catfold.model.plan import Plan
from catfold.tallies.tallies import Tallies
from catfold.tallies.tally import Tally
from catfold.tallies.target import Target

# In a smaller table, a column may follow the target by chance, or as a textbook example.
BEYOND_CHANCE = 100
NEARLY_ALL = 0.98  # all but a mistyped cell or two
EXACTLY = 1 - 1e-9
FEW_LEVELS = 5


def require_possible(plan: Plan, in_one_piece: bool) -> None:
    """Before any row is added up. `in_one_piece` if all rows are in memory, and no more follow."""
    if Need.ALL_ROWS in plan.needs and not in_one_piece:
        raise CatfoldError(
            f"{plan.needs[Need.ALL_ROWS]} needs all rows in memory at once, since quantiles do "
            "not add up. Fit on a table in memory, or use 'mean' or 'std'."
        )
    if plan.has_groups and plan.row_by_row:
        raise CatfoldError(
            f"cv={plan.holdout!r} cannot keep `groups` together. Use folds with them."
        )


def no_rows() -> CatfoldError:
    return CatfoldError("the table has 0 rows, so there is nothing to fit. Give at least one.")


def require_tallied(plan: Plan, tallies: Tallies) -> None:
    """Refuse rows that teach nothing, or nothing to some fold."""
    if not tallies.size:
        raise no_rows()
    rows = float(tallies.counts[plan.keys[0]].rows.sum())
    tally = tallies.labelled.get(plan.keys[0])
    by_fold = tally.weight.sum(axis=1) if tally else np.zeros(1)
    require_lessons(plan, rows > 0, tallies.target if by_fold.any() else None)
    require_two_folds(by_fold, int(rows))


def require_lessons(plan: Plan, has_weight: bool, target: Target | None) -> None:
    """`target` is None if no row of positive weight has a label."""
    if not has_weight and plan.known_at and plan.weight is None:
        raise CatfoldError(
            f"every row is pending, since column {plan.known_at!r} is missing, or has a weight of "
            "zero. Give some rows whose labels are known."
        )
    if not has_weight:
        raise CatfoldError("sample_weight is zero in every row. Give some rows a positive weight.")
    if Need.LABELS in plan.needs and target is None:
        raise CatfoldError(
            "the target is all missing, or labelled only where the weight is zero. Give labels."
        )
    if Need.TWO_CLASSES in plan.needs and target and target.kind != "binary" and not target.rates:
        raise CatfoldError(
            f"{plan.needs[Need.TWO_CLASSES]} needs a binary target, or rates from 0 to 1 with "
            "their counts as weights. Name the event in `positive`, or make the target 0 and 1."
        )
    if Need.NUMBERS in plan.needs and target and target.kind == "multiclass":
        raise CatfoldError(
            f"{plan.needs[Need.NUMBERS]} needs numbers, but the target has classes. Use 'mean'."
        )


def require_two_folds(labelled: Floats, rows: int) -> None:
    """`labelled` is the weight of labelled rows in each fold."""
    if len(labelled) > 1 and np.count_nonzero(labelled) < 2:
        raise CatfoldError(
            f"the labels of these {rows:,} sample(s) all lie in one fold or group, which would "
            "have nothing to learn from. Give more labelled rows or groups, or use cv=None."
        )


def follows_target(name: str | None) -> CatfoldError:
    return CatfoldError(
        f"column {name!r} is the target, so a holdout that follows it would give each row's "
        "label away. Name a column that identifies a row, a group or a time."
    )


def are_same_numbers(first: Numbers, second: Numbers) -> bool:
    """But for float32's rounding. Constants say nothing."""
    known = ~(np.isnan(first) | np.isnan(second))
    first, second = first[known], second[known]
    if not (len(first) and np.isfinite(first).all() and np.ptp(first)):
        return False
    return np.allclose(first, second, 0, min(2e-7 * abs(first).max(), np.ptp(first) / 1e4))


def numbers_are_target(name: str | None) -> CatfoldError:
    return CatfoldError(
        f"column {name!r} is the target, so its bins, aggregates or effects would give each row's "
        "label away. Leave it out: the 'target' feature is the one that holds labels out."
    )


def warn_of_pure_folds(plan: Plan, key: Key, tallies: Tallies) -> None:
    """Groups may be the target under another name, or be few and have one label each."""
    if plan.has_groups and tallies.labelled and tallies.counts[key].rows.sum() >= BEYOND_CHANCE:
        by_fold = tallies.labelled[key].overall.each(lambda array: array.swapaxes(-1, -2))
        if _decides(by_fold, EXACTLY):
            name = "`groups`" if plan.by is None else f"column {plan.by!r}"
            warn(
                f"each fold of {name} holds one label, so a row's value runs against its own. "
                "Give groups that are not the target, or fewer folds.",
                LeakageWarning,
            )


def require_held_out(feature: Feature, outputs: list[Output], folds: int, by_row: bool) -> None:
    """Without values of its own for training rows, a feature would show each row its label."""
    for output in outputs:
        tables = output.lookups[0].training
        if (by_row and not output.by_row) or folds > (1 if tables is None else len(tables)):
            raise CatfoldError(f"{feature} cannot keep this holdout. Use another cv, or feature.")


def require_free_unseen_code(model: Model, before: Model | None = None) -> None:
    """A saved file may come with a collision, so an update is refused only for a new one."""
    old = _collisions(before) if before else {}
    if new := {name: value for name, value in _collisions(model).items() if name not in old}:
        raise CatfoldError(
            f"unseen={next(iter(new.values()))!r} {'would become' if before else 'is'} the ordinal "
            f"code of a known level of column {quote(new)}, so the two could not be told "
            "apart. Fit with unseen=-1, 'nan' or 'error'."
        )


def _collisions(model: Model) -> dict[str, str | float]:
    pairs = ((field, feature) for field in model.plan.fields for feature in field.features)
    return {f.name: x.unseen for f, x in pairs if x.unseen_collides(f, model.tallies)}


def require_sound(model: Model, label_name: str | None, complete: bool) -> None:
    """`label_name` is what y calls itself. Unless the fit is `complete`, more rows will come."""
    require_free_unseen_code(model)
    tallies, target = model.tallies, model.tallies.target
    for name, own in tallies.amounts.items() if complete else ():
        if not own.labelled[model.plan.keys[0]].weight.any():
            raise CatfoldError(f"column {name!r} holds no number. Remove it from `aggregates`.")
    if target is None:
        return
    first = tallies.labelled[model.plan.keys[0]]
    if not 1e-200 < first.weight.sum() < 1e200:
        raise CatfoldError(
            "sample_weight adds up to over 1e200 or under 1e-200, where numbers lose precision. "
            "Multiply all weights by one factor."
        )
    if complete and Need.TWO_CLASSES in model.plan.needs and has_one_class(first):
        raise CatfoldError(
            "the target has one class only, or its other class has no weight, so there are no odds "
            "for weight of evidence. Give rows of both classes."
        )
    for (name,) in (key for key in model.plan.keys if len(key) == 1):
        if _decides(tallies.labelled[name,], NEARLY_ALL):
            _check_decisive(model, target, name, label_name)


def _decides(tally: Tally, share: float) -> bool:
    """Whether the levels explain this share of the labels' variance."""
    overall = tally.overall
    variance = (overall.squares - overall.explained()).sum()
    for part in (tally.levels(slice(16)), tally):  # the first levels usually settle it
        if (part.squares - part.explained()).sum() > (1 - share) * variance:
            return False
    return bool(variance > 1e-12 * overall.squares.sum())


def _check_decisive(model: Model, target: Target, name: str, label_name: str | None) -> None:
    """Refuse the column if it is the label: by name, in the same words or in others."""
    tally, plan = model.tallies.labelled[name,], model.plan
    levels, rows = model.tallies.vocabulary.levels[name,], model.tallies.counts[name,].rows
    most = min(max(len(target.classes), FEW_LEVELS), len(rows))
    main = np.argpartition(-tally.weight[0], np.arange(most))[:most]
    main = main[tally.weight[0, main] > 0]
    large, is_text = rows.sum() >= BEYOND_CHANCE, levels.kind == "text"
    spelt = is_text and (large or target.classes) and _spells(levels, main, tally, target)
    named = name == label_name
    if named and target.kind == "continuous":
        # Amounts that were looked up by a word, as by Series.map, keep that column's name too.
        is_amount = re.match(r"\W*\d", str(levels.values[int(main[0])].as_py()))
        named = bool(is_amount) and _decides(tally, EXACTLY)
    remedy = "Drop it from the table, or give its name as y" if spelt or named else ""
    beside_others = len(set(plan.inputs) - {plan.target, plan.weight}) > 1
    chosen_by_us = not plan.named and beside_others
    if not remedy and chosen_by_us and large and target.kind != "continuous":
        by_class = tally.sums[:, 0]
        if target.kind == "binary":
            by_class = np.concatenate([by_class, tally.weight - by_class])
        if_known = "if it is known before the outcome, name it in `columns`"
        if (by_class.max(axis=1) >= NEARLY_ALL * by_class.sum(axis=1)).all():
            remedy = f"Drop it from the table or, {if_known}"
        elif tally.weight[0, main].sum() >= NEARLY_ALL * tally.weight.sum():
            warn(
                f"column {name!r} alone decides the label, as when y was made from it. "
                f"Drop it from the table or, {if_known}.",
                LeakageWarning,
            )
    if remedy:
        raise CatfoldError(
            f"column {name!r} holds the target, so a model would read the answer from it. {remedy}."
        )


def _spells(levels: Levels, codes: Codes, tally: Tally, target: Target) -> bool:
    """Whether the commonest levels are their own labels, as text."""
    codes = codes[codes != levels.missing][: len(target.classes) or 2]
    if target.kind != "continuous" and tally.weight[0, codes].sum() < tally.weight.sum() / 2:
        return False  # as in ids that start with 0 and 1
    texts = [text.strip() for text in levels.values.take(to_arrow(codes)).to_pylist()]
    means = tally.sums[:, 0, codes] / tally.weight[0, codes]
    if not target.classes:
        numbers = np.array([parse(text, "number") for text in texts], float)
        tolerance = 0.01 * target.zero_one
        return len(codes) > 1 and np.allclose(numbers, means[0] + target.center, atol=tolerance)
    if target.kind == "multiclass":
        labels = [target.classes[at] for at in means.argmax(axis=0)]
    else:
        other = next(label for label in target.classes if label != target.positive)
        labels = [target.positive if mean > 0.5 else other for mean in means[0]]
    return [text.casefold() for text in texts] == [str(label).casefold() for label in labels]
