"""DNS look-ups: the resolver, its cache and each message's deadline."""
