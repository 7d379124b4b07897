"""The one place where a message's score is put together."""
