"""Load clients and process accounting, shared by the benchmarks."""
