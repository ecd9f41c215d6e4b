"""From the values of a column to integer codes."""
