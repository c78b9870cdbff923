"""Real Varroa processes and real peers on loopback, for the end-to-end tests and the benchmarks."""
