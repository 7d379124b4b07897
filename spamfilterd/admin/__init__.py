"""The operations behind the commands: they take plain values, and print nothing."""
