"""Thin scikit-learn classes over `catfold.encoding`."""
