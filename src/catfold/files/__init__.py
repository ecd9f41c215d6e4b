"""The command line's tables on disk."""
