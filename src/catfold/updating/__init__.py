"""A model of more rows, or of fewer: the same fit, from a sum or a difference of tallies."""
