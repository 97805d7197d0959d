"""The name by which benchmarks/promise_simulation.py imports `FixedSequenceTests`."""

from calibrant.posthoc.decisions._fixed_sequence import FixedSequenceTests

Walks = FixedSequenceTests
