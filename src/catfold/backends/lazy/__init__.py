"""Polars LazyFrames, DuckDB relations and Spark DataFrames, through narwhals."""
