"""The daemon: supervisor, front ends, learner and metrics."""
