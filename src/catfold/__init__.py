"""Leak-free, fast encoding of categorical columns."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from catfold.kernels import forks  # noqa: F401  # so that its hooks cover the first import too

__version__ = "0.1.0"

if TYPE_CHECKING:
    from catfold.encoding import Encoding as Encoding
    from catfold.errors import CatfoldError as CatfoldError
    from catfold.errors import CatfoldWarning as CatfoldWarning
    from catfold.errors import LeakageWarning as LeakageWarning
    from catfold.estimators.binary import BinaryEncoder as BinaryEncoder
    from catfold.estimators.frequency import FrequencyEncoder as FrequencyEncoder
    from catfold.estimators.loading import load as load
    from catfold.estimators.onehot import OneHotEncoder as OneHotEncoder
    from catfold.estimators.ordinal import OrdinalEncoder as OrdinalEncoder
    from catfold.estimators.table import TableEncoder as TableEncoder
    from catfold.estimators.target import TargetEncoder as TargetEncoder
    from catfold.estimators.woe import WoEEncoder as WoEEncoder
    from catfold.features.smoothing.rules import Sigmoid as Sigmoid
    from catfold.holdouts.folds import Folds as Folds
    from catfold.holdouts.past import Past as Past
    from catfold.insight.ranking import rank as rank
    from catfold.insight.reporting import report as report
    from catfold.insight.verifying.verification import Verification as Verification
    from catfold.kernels.compiled.switch import warm_up as warm_up
    from catfold.keys.bins import Bins as Bins
    from catfold.keys.date_part import DatePart as DatePart
    from catfold.keys.several import Split as Split
    from catfold.keys.several import Words as Words

# Each name is imported on first use, which keeps scikit-learn out of services and the command line.
_HOMES = {
    "BinaryEncoder": "estimators.binary",
    "Bins": "keys.bins",
    "CatfoldError": "errors",
    "CatfoldWarning": "errors",
    "DatePart": "keys.date_part",
    "Encoding": "encoding",
    "Folds": "holdouts.folds",
    "FrequencyEncoder": "estimators.frequency",
    "LeakageWarning": "errors",
    "OneHotEncoder": "estimators.onehot",
    "OrdinalEncoder": "estimators.ordinal",
    "Past": "holdouts.past",
    "Sigmoid": "features.smoothing.rules",
    "Split": "keys.several",
    "TableEncoder": "estimators.table",
    "TargetEncoder": "estimators.target",
    "Verification": "insight.verifying.verification",
    "WoEEncoder": "estimators.woe",
    "Words": "keys.several",
    "load": "estimators.loading",
    "rank": "insight.ranking",
    "report": "insight.reporting",
    "warm_up": "kernels.compiled.switch",
}
__all__ = list(_HOMES)


if not TYPE_CHECKING:  # which would take a misspelt name for Any

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'catfold' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"catfold.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
