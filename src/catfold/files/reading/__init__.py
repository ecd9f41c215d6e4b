"""The reader of every command: files to Arrow batches, and text to numbers, times and labels."""
