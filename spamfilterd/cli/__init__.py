"""The two programs' command lines, one module per command group."""
