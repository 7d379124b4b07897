"""What can be read of attached files, each kind by a small reader whose work is bounded."""
