"""Finding the header among a file's first rows, and matching its names to those we were given."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_high

from catfold.cli.reading.source import MAX_COLUMNS
from catfold.errors import CatfoldError, quote

SEARCHED_ROWS = 100


def fold_name(name: str) -> str:
    return name.strip().casefold()


def find_header(rows: Sequence[Sequence[Sequence[str]]], wanted: Sequence[str]) -> int:
    """The row that holds most of the `wanted` names, or else the first that is not a title.

    Each row comes as every way that it could be split into cells. None is empty.
    """
    names = set(map(fold_name, wanted))
    widths = [max(map(len, splits)) for splits in rows]

    def is_title(at: int) -> bool:
        width = median_high(widths[at + 1 : at + 21] or [0])
        filled = max(sum(bool(cell.strip()) for cell in cells) for cells in rows[at])
        longest = max(rows[at], key=len)
        unnamed_index = (
            len(longest) == width and not longest[0].strip() and bool(longest[-1].strip())
        )
        return 2 * filled <= width and not unnamed_index

    first = next(at for at in range(len(rows)) if not is_title(at))
    held = [
        max(len(names.intersection(map(fold_name, cells))) for cells in splits) for splits in rows
    ]
    best = max(range(len(rows)), key=lambda at: (held[at], at >= first, -at))
    return best if held[best] else first


def column_names(cells: Sequence[str], wanted: Sequence[str], file: str) -> list[str]:
    """The header's names, spelt as in `wanted` where they differ only in case or spaces."""
    if len(cells) > MAX_COLUMNS:
        raise CatfoldError(
            f"{file} has {len(cells):,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Split it by column."
        )
    exact = set(wanted)
    names = [
        cell if cell in exact else cell.strip() or f"column_{place + 1}"
        for place, cell in enumerate(cells)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise CatfoldError(f"{file} has more than one column named {quote(repeated)}. Rename them.")
    present, alike = set(names), dict[str, list[int]]()
    for place, name in enumerate(names):
        if name not in exact:
            alike.setdefault(fold_name(name), []).append(place)
    for name in dict.fromkeys(wanted):
        places = [] if name in present else alike.pop(fold_name(name), [])
        if len(places) > 1:
            raise CatfoldError(
                f"in {file}, {name!r} could be {quote(names[p] for p in places)}. "
                "Give the exact name."
            )
        if places:
            names[places[0]] = name
    return names
