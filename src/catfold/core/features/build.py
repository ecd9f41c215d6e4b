"""All the outputs of one subject."""

from collections.abc import Mapping

import numpy as np

from catfold.core.arrays import Codes, Key
from catfold.core.features.counts import count_output
from catfold.core.features.places import onehot_output, ordinal_output
from catfold.core.features.smoothed import Smoothed
from catfold.core.features.weights import warn_if_constant
from catfold.core.ledger import Ledger
from catfold.core.output import Output
from catfold.core.plan import Plan, Subject
from catfold.core.settings import Settings
from catfold.core.stats.quantile import SortedLabels


def features_of(settings: Settings, ledger: Ledger, subject: Subject) -> tuple[str, ...]:
    if subject.gain is not None:
        return tuple(name for name in settings.feature_names if name not in ("ordinal", "onehot"))
    if settings.has_default_features and ledger.target:
        levels = np.count_nonzero(ledger.counts[subject.key].rows)
        # Indicators then hold all that a column for each class would, in less room and without
        # jitter.
        if len(subject.key) == 1 and 1 < levels < len(ledger.target.reported):
            return ("onehot",)
    return settings.feature_names


def build_outputs(
    settings: Settings,
    ledger: Ledger,
    subject: Subject,
    plan: Plan,
    quantiles: tuple[SortedLabels, Mapping[Key, Codes]] | None = None,
) -> tuple[list[Output], list[Smoothed]]:
    """The outputs, and how those that use the target were smoothed."""
    outputs: list[Output] = []
    smoothed: list[Smoothed] = []
    for feature in features_of(settings, ledger, subject):
        if feature in ("target", "woe"):
            smoothed.append(Smoothed.learn(settings, ledger, subject, feature, quantiles))
            outputs += smoothed[-1].outputs(settings, ledger, subject)
        elif feature in ("frequency", "log_count"):
            outputs.append(count_output(settings, ledger, subject, feature, plan.grouped))
        elif feature == "ordinal":
            outputs.append(ordinal_output(settings, ledger, subject))
        elif feature == "onehot":
            outputs.append(onehot_output(settings, ledger, subject))
    if smoothed:
        warn_if_constant(settings, plan, ledger, subject, smoothed[0])
    return outputs, smoothed
