"""Benchmarks. Run `python -m tests.benchmarks [SUITE...]`; no test depends on a time."""
