"""What learns from labels. Each has `fit(rows, truth, offset)`, whose result predicts and writes itself."""
