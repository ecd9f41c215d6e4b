"""What every feature has. Routes ask what a feature needs, and never what it is called."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, ClassVar

from catfold.errors import CatfoldError
from catfold.features.field import Field
from catfold.features.output import Output
from catfold.kernels.arrays import Codes, Mask, Numbers
from catfold.tallies.tallies import Tallies


class Need(Enum):
    LABELS = auto()
    TWO_CLASSES = auto()  # or rates
    NUMBERS = auto()  # as labels, and not classes
    ALL_ROWS = auto()  # at once and unweighted, since it does not add up
    JOINT_FIT = auto()  # of all columns, for each fold
    BINS = auto()  # of the numeric columns, in that fit
    ORDER = auto()  # of the levels
    # For holdouts that add up for every single row: more than its weight and sums.
    ROW_SQUARES = auto()
    ROW_WEIGHTS = auto()


class Feature(ABC):
    """Reads a field's tallies, and gives lookup tables."""

    name: ClassVar[str]
    encoder: ClassVar[str | None] = None  # the public class that gives this feature alone
    unseen_words: ClassVar[tuple[str, ...]] = ()  # which that class takes; with "nan", numbers too
    follows_time: ClassVar[bool] = False  # under `Past` it sees earlier rows, by `Field.recency`
    # The attributes that are taken from the parameters of the same names, and saved.
    options: ClassVar[tuple[str, ...]] = ("min_count", "unseen", "dtype")

    min_count: int = 1
    unseen: str | float = "auto"
    dtype: str = "float64"
    noise: float = 0.0
    amount: str | None = None  # the column whose tallies it reads, in place of the labels'

    def __init__(self, **options: Any) -> None:
        vars(self).update(options)

    def __str__(self) -> str:
        return f"the {self.name!r} feature"

    @property
    def needs(self) -> set[Need]:
        return set()

    @property
    def is_mean(self) -> bool:
        """Whether its values are on the scale of the target's mean."""
        return False

    @property
    def reads_amount(self) -> bool:
        """Whether `transform` reads its `amount` too."""
        return False

    @abstractmethod
    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        """If the tallies have folds, the outputs have training tables."""

    def all_outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        """For each of the field's spans in turn."""
        return [x for timed in field.each_for(self) for x in self.outputs(timed, tallies)]

    def known(self, field: Field, tallies: Tallies) -> Mask:
        """The levels that have a value of their own. `unseen="error"` refuses the others."""
        return tallies.counts[field.key].rows > 0

    def unseen_warning(self, field: Field, tallies: Tallies) -> str:
        """What to say when an unseen level comes, if it cannot be told from a known one."""
        return ""

    def unseen_collides(self, field: Field, tallies: Tallies) -> bool:
        """Whether `unseen` is the value of a known level, which is refused."""
        return False

    def invert(self, field: Field, tallies: Tallies, values: Sequence[Numbers]) -> Codes:
        """From the values of its outputs to each row's level. Only an `InvertibleEncoder` asks."""
        raise NotImplementedError

    def unseen_or(self, default: float) -> float:
        """The value of an unseen level."""
        given = self.unseen == "nan" or not isinstance(self.unseen, str)
        return float(self.unseen) if given else default

    def saved(self) -> tuple[str, Mapping[str, Any]]:
        return self.name, {option: getattr(self, option) for option in self.options}


class Unknown(Feature):
    """From a file that a later release wrote. Its lookups serve, but cannot be made again."""

    name = "unknown"

    entry: tuple[str, Mapping[str, Any]]

    def outputs(self, field: Field, tallies: Tallies) -> list[Output]:
        raise CatfoldError(
            f"column {field.name!r} has the feature {self.entry[0]!r} of a newer catfold, which "
            "this one cannot update. Upgrade catfold."
        )

    def saved(self) -> tuple[str, Mapping[str, Any]]:
        return self.entry
