"""What can be said of a message's sender, as pure functions: no network, clock or store."""
