"""Loops compiled by Numba. Each has a plain twin that gives the same numbers, and none is a
statistic.
"""
