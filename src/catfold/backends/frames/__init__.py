"""Tables in memory: pandas, Polars, PyArrow and NumPy."""
