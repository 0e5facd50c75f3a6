"""Whether intervals, thresholds and abstention keep their promises."""
