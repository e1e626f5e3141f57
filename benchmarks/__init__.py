"""Run with `python -m benchmarks [name ...]`.

Every public module here but the harness is a benchmark: its `run()` yields `harness.Row`s.
"""
