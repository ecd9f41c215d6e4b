"""What a fit learns from its sample, before the tallies."""

from dataclasses import replace

from catfold.core.plan import Plan
from catfold.core.settings import Settings
from catfold.core.together.joint import Joint
from catfold.core.together.sample import Sample
from catfold.core.together.search import find_crosses


def study(settings: Settings, plan: Plan, sample: Sample) -> tuple[Plan, Joint | None]:
    """The plan with the crosses that were found, and the joint fit if it is a feature."""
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
    return plan, joint if "joint" in settings.feature_names else None
