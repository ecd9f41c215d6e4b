"""The `catfold` command."""
