"""What moved each prediction: columns, words, or for pictures the nearest labelled examples."""
