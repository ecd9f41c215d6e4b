"""Applying a model: to frames, one record, lazy tables, SQL and ONNX. No statistics here."""
