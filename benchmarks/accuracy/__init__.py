"""The accuracy benchmark: run `python -m benchmarks.accuracy --help`."""
