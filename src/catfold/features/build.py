"""All the outputs of one field."""

from collections.abc import Mapping

import numpy as np

from catfold.features.counts import count_output
from catfold.features.order import onehot_output, ordinal_output
from catfold.features.output import Output
from catfold.features.smoothed import Smoothed
from catfold.features.smoothing.quantile import SortedLabels
from catfold.features.weights import warn_if_constant
from catfold.kernels.arrays import Codes, Key
from catfold.model.plan import Field, Plan
from catfold.model.settings import Settings
from catfold.tallies.tallies import Tallies


def features_of(settings: Settings, tallies: Tallies, field: Field) -> tuple[str, ...]:
    if field.gain is not None:
        return tuple(name for name in settings.feature_names if name not in ("ordinal", "onehot"))
    if settings.has_default_features and tallies.target:
        levels = np.count_nonzero(tallies.counts[field.key].rows)
        # Indicators then hold all that a column for each class would, in less room and without
        # jitter.
        if len(field.key) == 1 and 1 < levels < len(tallies.target.reported):
            return ("onehot",)
    return settings.feature_names


def build_outputs(
    settings: Settings,
    tallies: Tallies,
    field: Field,
    plan: Plan,
    quantiles: tuple[SortedLabels, Mapping[Key, Codes]] | None = None,
) -> tuple[list[Output], list[Smoothed]]:
    """The outputs, and how those that use the target were smoothed."""
    outputs: list[Output] = []
    smoothed: list[Smoothed] = []
    for feature in features_of(settings, tallies, field):
        if feature in ("target", "woe"):
            smoothed.append(Smoothed.learn(settings, tallies, field, feature, quantiles))
            outputs += smoothed[-1].outputs(settings, tallies, field)
        elif feature in ("frequency", "log_count"):
            outputs.append(count_output(settings, tallies, field, feature, plan.grouped))
        elif feature == "ordinal":
            outputs.append(ordinal_output(settings, tallies, field))
        elif feature == "onehot":
            outputs.append(onehot_output(settings, tallies, field))
    if smoothed:
        warn_if_constant(settings, plan, tallies, field, smoothed[0])
    return outputs, smoothed
