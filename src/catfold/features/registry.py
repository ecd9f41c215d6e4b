"""Every feature."""

from catfold.features.aggregate import Aggregate
from catfold.features.binary import Binary
from catfold.features.counts import Frequency, LogCount
from catfold.features.feature import Feature
from catfold.features.joint import Joint, JointNumeric
from catfold.features.onehot import OneHot
from catfold.features.ordinal import Ordinal
from catfold.features.target import TargetStatistic
from catfold.features.woe import WoE

FEATURES: dict[str, type[Feature]] = {
    kind.name: kind
    for kind in (TargetStatistic, WoE, Frequency, LogCount, Joint, Ordinal, OneHot, Binary)
}
# These have parameters of their own, and are not among `features`.
NUMERIC, AGGREGATE = JointNumeric, Aggregate
KNOWN: dict[str, type[Feature]] = FEATURES | {x.name: x for x in (NUMERIC, AGGREGATE)}
# TableEncoder's own choice, less any that the holdout rules out.
DEFAULTS = (TargetStatistic, LogCount, Joint)
# Under Past a count tells a model the time, even as a share or with decay, and later rows differ.
DEFAULTS_IN_TIME = (TargetStatistic,)
# With fewer levels than classes, these hold all that the defaults would, in less room.
IF_FEW_LEVELS = (OneHot,)
