"""Which rows a training row may see."""
