"""The saved file. See docs/deployment.md."""
