"""All the outputs of one subject."""

from collections.abc import Mapping

from catfold.core.arrays import Codes, Key
from catfold.core.features.counts import count_output
from catfold.core.features.places import onehot_output, ordinal_output
from catfold.core.features.smoothed import Smoothed
from catfold.core.ledger import Ledger
from catfold.core.output import Output
from catfold.core.plan import Subject
from catfold.core.settings import Settings
from catfold.core.stats.quantile import SortedLabels


def build_outputs(
    settings: Settings,
    ledger: Ledger,
    subject: Subject,
    quantiles: tuple[SortedLabels, Mapping[Key, Codes]] | None = None,
) -> tuple[list[Output], list[Smoothed]]:
    """The outputs, and how those that use the target were smoothed."""
    outputs: list[Output] = []
    smoothed: list[Smoothed] = []
    for feature in settings.feature_names:
        if feature in ("target", "woe"):
            smoothed.append(Smoothed.learn(settings, ledger, subject, feature, quantiles))
            outputs += smoothed[-1].outputs(settings, ledger, subject)
        elif feature in ("frequency", "log_count"):
            outputs.append(count_output(settings, ledger, subject, feature))
        elif feature == "ordinal":
            outputs.append(ordinal_output(settings, ledger, subject))
        elif feature == "onehot":
            outputs.append(onehot_output(settings, ledger, subject))
    return outputs, smoothed
