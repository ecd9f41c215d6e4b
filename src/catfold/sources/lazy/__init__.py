"""Fitting lazy tables: Polars in batches, and DuckDB and Spark in the database."""
