"""Codes, tallies and lookup tables, on NumPy and PyArrow: no frames, files or scikit-learn."""
