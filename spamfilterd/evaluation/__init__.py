"""Measuring a model on labelled mail: metrics and reports."""
