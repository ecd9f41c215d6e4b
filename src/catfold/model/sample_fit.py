"""What a fit learns from its sample, before the tallies."""

from dataclasses import dataclass, replace

import numpy as np

from catfold.features.output import Output
from catfold.kernels.arrays import Codes, Key
from catfold.keys.vocabulary import Vocabulary
from catfold.model.crosses import find_crosses
from catfold.model.joint import Joint
from catfold.model.plan import Plan
from catfold.model.rows import Rows, Split
from catfold.model.sample import Sample
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies


@dataclass(frozen=True)
class SampleFit:
    plan: Plan  # with the crosses that were found
    joint: Joint
    vocabulary: Vocabulary | None = None  # of the sample, if it is not that of the whole table

    @classmethod
    def of(cls, settings: Settings, plan: Plan, sample: Sample) -> "SampleFit":
        singles = [field for field in plan.fields if not field.is_cross]
        joint = Joint.fit(
            sample, list(dict.fromkeys(field.key for field in singles or plan.fields))
        )
        if settings.searches:
            named = {frozenset(field.key) for field in plan.fields}
            found = [
                cross for cross in find_crosses(joint, singles) if frozenset(cross.key) not in named
            ]
            plan = replace(plan, fields=(*plan.fields, *found))
        return cls(plan, joint)

    @classmethod
    def of_rows(
        cls, settings: Settings, plan: Plan, rows: Rows, split: Split, population: int
    ) -> "SampleFit | None":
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

    def outputs(self, settings: Settings, tallies: Tallies, cross_fitted: bool) -> list[Output]:
        """The joint feature, if it is wanted."""
        if "joint" not in settings.feature_names:
            return []
        levels = self.joint.sample.used
        if self.vocabulary is not None:
            codes = tallies.vocabulary.merge(self.vocabulary)[1]
            levels = {key: codes[key][used] for key, used in levels.items()}
        return self.joint.outputs(settings, tallies, levels, cross_fitted)
