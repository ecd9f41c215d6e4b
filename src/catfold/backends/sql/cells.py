"""How SQL reads a cell to follow a `Guide`, without knowing the type of its column."""

from dataclasses import dataclass

from catfold.backends.sql.dialects import Dialect
from catfold.errors import CatfoldError
from catfold.keys.guide import Guide
from catfold.keys.matching import EXACT_FLOATS, VERSION_END, WRITTEN
from catfold.keys.values import SPACES, type_name

PADDING = "0:. "  # of an ISO time
_MOST_REPLACEMENTS = 22  # SQLite's parser nests no deeper than a few dozen calls
_DAY, _SIXTY = "[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]", ":[0-5][0-9]"
_MINUTE = f"{_DAY}[Tt ][0-2][0-9]{_SIXTY}"
# `WRITTEN` for SQLite, which has no regular expressions. Text equals its cast if it is a number.
_WRITTEN_IN_SQLITE = {
    "number": "(LOWER({0}) IN ('true', 'false') OR CAST({0} AS REAL) = {0} AND {0} NOT GLOB "
    "'*[^0-9.eE+-]*' AND LTRIM({0}, '+-') NOT GLOB '0[0-9]*')",
    "datetime": f"({{0}} GLOB '{_DAY}' OR {{0}} GLOB '{_MINUTE}' OR {{0}} GLOB '{_MINUTE}{_SIXTY}'"
    f" OR {{0}} GLOB '{_MINUTE}{_SIXTY}.[0-9]*' AND SUBSTR({{0}}, 21) NOT GLOB '*[^0-9]*'"
    " AND SUBSTR({0}, 27) IN ('', '0', '00', '000'))",
}


@dataclass(frozen=True)
class Cells:
    """Each method takes expressions, and gives one. `typed` is whether the cell is not text."""

    dialect: Dialect
    guide: Guide

    def text(self, cell: str) -> str:
        """Tidied, and NULL if it is missing."""
        dialect, spelling = self.dialect, self.guide.levels.spelling
        text = raw = dialect.as_text.format(cell)
        if dialect.padded_text and self.guide.is_padded:
            text = dialect.padded_text.format(cell)
        if spelling.trim:
            text = f"NULLIF({dialect.trimmed(text, SPACES)}, '')"
        if spelling.compose and dialect.compose:
            text = dialect.compose.format(text)
        text = self._lowered(text) if spelling.ignore_case else text
        known = f"CASE WHEN LOWER({raw}) NOT IN ('nan', '-nan') THEN {raw} END"
        return f"CASE WHEN {dialect.typed(cell)} THEN {known} ELSE {text} END"

    def meaning(self, cell: str, text: str, typed: str) -> str:
        """The number or time that the cell spells, where the rule reads one."""
        dialect, guide, kind = self.dialect, self.guide, self.guide.kind or ""
        spells = _spells(dialect, text, kind)
        if not guide.reads_text:
            spells = f"{typed} AND {spells}"
        elif not guide.is_typed and kind == "number":
            spells = f"({typed} OR {text} NOT LIKE '%{VERSION_END}') AND {spells}"
        if kind == "datetime":
            return f"CASE WHEN {spells} THEN {self.moment(text)} END"
        digits = f"CASE LOWER({text}) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"
        number = dialect.cast(f"CASE WHEN {spells} THEN {digits} END", dialect.double)
        if dialect.exact_number is None:
            return number
        # The text of a float32, and on some engines of any float, is another number.
        is_number = f"{typed} AND ({dialect.holds(text, '[0-9]')} AND {spells}"
        is_number += f" OR LOWER({text}) LIKE '%inf%')"
        exact = f"CASE WHEN {is_number} THEN {dialect.exact_number.format(cell)} END"
        return f"COALESCE({dialect.cast(exact, dialect.double)}, {number})"

    def moment(self, text: str) -> str:
        """The same for equal ISO times: their layout is fixed, so zeros at the ends say nothing."""
        return self.dialect.trimmed(f"REPLACE(REPLACE({text}, 'T', ' '), 't', ' ')", PADDING)

    def refusals(
        self, text: str, typed: str, meaning: str | None, missed: str, ambiguous: str | None
    ) -> list[str]:
        """Conditions that fail the query where `transform` would refuse, or might find a level."""
        dialect, guide, levels = self.dialect, self.guide, self.guide.levels
        fitted, found = type_name(levels.values.type), []
        if levels.kind is not None:
            unread = f"{meaning} IS NULL" if meaning else "TRUE"
            if meaning and guide.kind == "number" and guide.texts:
                is_long = f"ABS({meaning}) >= {EXACT_FLOATS} AND {dialect.holds(text, '[.eE+]')}"
                unread = f"({unread} OR {is_long})"
            changed = "" if guide.is_typed else f"{typed} AND "
            reason = (
                f"was {fitted} when fitted, and a cell has no exact match. Read it as {fitted}."
            )
            found.append((f"{changed}{missed} AND {text} IS NOT NULL AND {unread}", reason))
        if ambiguous:
            reason = f"was {fitted} when fitted, and a cell is ambiguous. Read it as it was then."
            found.append((f"{typed} AND {ambiguous}", reason))
        for patterns in () if dialect.compose else guide.half_composed:
            holds = " AND ".join(dialect.holds(text, pattern) for pattern in patterns)
            reason = f"has Unicode that {dialect.name} cannot compose. Normalise it to NFC."
            found.append((f"{missed} AND {holds}", reason))
        return [refusal(dialect, when, f"column {levels.name!r} {why}") for when, why in found]

    def _lowered(self, text: str) -> str:
        dialect, pairs = self.dialect, self.guide.capitals
        if dialect.translate:
            capitals, small = "".join(pairs), "".join(pairs.values())
            return dialect.translate.format(text, dialect.text(capitals), dialect.text(small))
        others = {big: small for big, small in pairs.items() if not big.isascii()}
        if dialect.name == "sqlite" and len(others) > _MOST_REPLACEMENTS:
            raise CatfoldError(
                f"sqlite cannot ignore the case of the letters in column "
                f"{self.guide.levels.name!r}. Fit without ignore_case."
            )
        for big, small in others.items():
            text = f"REPLACE({text}, {dialect.text(big)}, {dialect.text(small)})"
        return f"LOWER({text})"


def _spells(dialect: Dialect, text: str, kind: str) -> str:
    if dialect.name == "sqlite":
        return _WRITTEN_IN_SQLITE[kind].format(text)
    return dialect.fits(text, WRITTEN[kind])


def number(dialect: Dialect, name: str, cell: str) -> tuple[str, str]:
    """The cell as a double or NULL, and a check. Some engines would read any text as a number."""
    text = dialect.as_text.format(cell)
    blanks = "'', 'nan', '-nan', 'na', 'n/a', 'null', 'none'"
    is_known = f"LOWER({dialect.trimmed(text, SPACES)}) NOT IN ({blanks})"
    spelt = f"{_spells(dialect, text, 'number')} AND {dialect.holds(text, '[0-9]')}"
    is_odd = f"{is_known} AND NOT ({dialect.typed(cell)}) AND NOT ({spelt})"
    value = dialect.cast(f"CASE WHEN {is_known} THEN {cell} END", dialect.double)
    return value, refusal(dialect, is_odd, f"column {name!r} must hold numbers. Convert it.")


def refusal(dialect: Dialect, condition: str, message: str) -> str:
    return dialect.refuse.format(condition, dialect.text(f"catfold: {message}"))
