"""What a fit learns from its sample, before the tallies."""

from dataclasses import dataclass, replace

from catfold.features.feature import Need
from catfold.features.output import Output
from catfold.model.crosses import find_crosses
from catfold.model.joint import Joint
from catfold.model.plan import Plan
from catfold.model.sample import Sample
from catfold.tallies.tallies import Tallies


@dataclass(frozen=True)
class SampleFit:
    plan: Plan  # with the crosses that were found
    joint: Joint

    @classmethod
    def of(cls, plan: Plan, sample: Sample) -> "SampleFit":
        singles = [field for field in plan.fields if not field.is_cross]
        joint = Joint.fit(sample, list(dict.fromkeys(f.key for f in singles or plan.fields)))
        if plan.searches:
            named = {frozenset(field.key) for field in plan.fields}
            found = [x for x in find_crosses(joint, singles) if frozenset(x.key) not in named]
            plan = replace(plan, fields=(*plan.fields, *found))
        return cls(plan, joint)

    def outputs(self, tallies: Tallies, cross_fitted: bool) -> list[Output]:
        """Those of the joint fit, if a feature wants them."""
        if (feature := self.plan.needs.get(Need.JOINT_FIT)) is None:
            return []
        levels = self.joint.sample.used
        if own := self.joint.sample.vocabulary:
            codes = tallies.vocabulary.merge(own)[1]
            levels = {key: codes[key][used] for key, used in levels.items()}
        return self.joint.outputs(feature, tallies, levels, cross_fitted)
