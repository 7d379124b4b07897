"""The admin's own rules: their patterns, what those are held against, and the matching."""
