"""Every kind of part."""

from catfold.keys.parts import Part, Plain

PARTS: dict[str, type[Part]] = {kind.kind: kind for kind in (Plain,)}
