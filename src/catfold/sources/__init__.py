"""Where a fit's rows come from: memory, batches or a database."""
