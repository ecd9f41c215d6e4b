"""What a fit learns from its sample, before the tallies."""

from dataclasses import dataclass, replace

import numpy as np

from catfold.core.arrays import Codes, Key
from catfold.core.ledger import Ledger
from catfold.core.levels.vocabulary import Vocabulary
from catfold.core.output import Output
from catfold.core.plan import Plan
from catfold.core.rows import Rows, Split
from catfold.core.settings import Settings
from catfold.core.together.joint import Joint
from catfold.core.together.sample import Sample
from catfold.core.together.search import find_crosses


@dataclass(frozen=True)
class Study:
    plan: Plan  # with the crosses that were found
    joint: Joint
    vocabulary: Vocabulary | None = None  # of the sample, if it is not that of the whole table

    @classmethod
    def of(cls, settings: Settings, plan: Plan, sample: Sample) -> "Study":
        singles = [subject for subject in plan.subjects if not subject.is_cross]
        joint = Joint.fit(
            sample, list(dict.fromkeys(subject.key for subject in singles or plan.subjects))
        )
        if settings.searches:
            named = {frozenset(subject.key) for subject in plan.subjects}
            found = [
                cross for cross in find_crosses(joint, singles) if frozenset(cross.key) not in named
            ]
            plan = replace(plan, subjects=(*plan.subjects, *found))
        return cls(plan, joint)

    @classmethod
    def of_rows(
        cls, settings: Settings, plan: Plan, rows: Rows, split: Split, population: int
    ) -> "Study | None":
        """From a sample that has been drawn already. None if the features use no labels."""
        if (labels := rows.labels(settings)) is None:
            return None
        codes: dict[Key, Codes] = {}
        vocabulary = Vocabulary({}, settings.spelling).learn(
            plan.keys, rows.columns, codes, rows.size
        )
        sample = Sample.of(
            settings, plan, rows, codes, labels, split, np.arange(rows.size), population
        )
        return replace(cls.of(settings, plan, sample), vocabulary=vocabulary)

    def outputs(self, settings: Settings, ledger: Ledger, cross_fitted: bool) -> list[Output]:
        """The joint feature, if it is wanted."""
        if "joint" not in settings.feature_names:
            return []
        levels = self.joint.sample.used
        if self.vocabulary is not None:
            codes = ledger.vocabulary.merge(self.vocabulary)[1]
            levels = {key: codes[key][used] for key, used in levels.items()}
        return self.joint.outputs(settings, ledger, levels, cross_fitted)
