"""From a message to feature ids, and back to their readable names."""
