"""Signs of who sent a message, and of whether they are who they seem to be."""
