"""The model file, scoring and explanation."""
