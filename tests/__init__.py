"""Tests, and the simulation that the benchmarks share with them."""
