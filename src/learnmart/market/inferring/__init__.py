"""Publishing with no rows: rows are made up from what a model shows of the data that it learnt from."""
