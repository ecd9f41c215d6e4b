"""Seeing the data: ranking, drift, plots and the report."""
