"""Seeing, releasing and deleting held mail, and telling users of it."""
