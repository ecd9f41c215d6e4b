"""What the rows of each level add up to."""
