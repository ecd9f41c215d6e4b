"""Loops compiled by Numba. Each has a plain twin with the same numbers, and none is a statistic."""
