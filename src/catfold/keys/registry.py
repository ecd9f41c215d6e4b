"""Every kind of part."""

from catfold.keys.bins import Bins
from catfold.keys.date_part import DatePart
from catfold.keys.parts import Part, Plain
from catfold.keys.several import Split, Words

PARTS: dict[str, type[Part]] = {kind.kind: kind for kind in (Plain, DatePart, Bins, Words, Split)}
