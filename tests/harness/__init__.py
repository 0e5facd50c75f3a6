"""Markets, servers and failures that the tests and the benchmarks both set up."""
