"""A fitted encoder as a saved file, SQL or ONNX."""
