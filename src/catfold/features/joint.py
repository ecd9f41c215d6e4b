"""The effects of all columns, fitted together."""

from catfold.features.feature import Feature, Need
from catfold.features.field import Field
from catfold.features.output import Output
from catfold.tallies.tallies import Tallies


class Joint(Feature):
    """It comes from a sample of rows and not from tallies, so the model makes its outputs."""

    name = "joint"

    @property
    def needs(self) -> set[Need]:
        return {Need.LABELS, Need.JOINT_FIT}

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        return []


class JointNumeric(Joint):
    """With the effects of the numeric columns and of crosses."""

    name = "joint_numeric"

    def __str__(self) -> str:
        return "numeric=True"

    @property
    def needs(self) -> set[Need]:
        return {*super().needs, Need.BINS}
