"""Each kind of file as batches of raw columns, before any type is settled."""
