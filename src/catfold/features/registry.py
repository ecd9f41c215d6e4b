"""Every feature."""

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
# `numeric` asks for this one, and not `features`.
NUMERIC = JointNumeric
KNOWN: dict[str, type[Feature]] = FEATURES | {NUMERIC.name: NUMERIC}
# TableEncoder's own choice, less any that the holdout rules out.
DEFAULTS = (TargetStatistic, LogCount, Joint)
# Under Past a count tells a model the time, even as a share or with decay, and later rows differ.
DEFAULTS_IN_TIME = (TargetStatistic,)
# With fewer levels than classes, these hold all that the defaults would, in less room.
IF_FEW_LEVELS = (OneHot,)
