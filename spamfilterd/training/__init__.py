"""Fitting models to labelled mail, and setting their thresholds."""
