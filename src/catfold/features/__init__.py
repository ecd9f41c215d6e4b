"""From tallies to the lookup tables of each output column."""
