"""Verifying senders: conformance, agreement with dkimpy, slow DNS and CPU."""
