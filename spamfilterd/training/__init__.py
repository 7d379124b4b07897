"""Algorithms, calibration, evaluation and reports."""
