"""Time spamfilterd beside its rivals. Run `python -m benchmarks.speed --help`."""
