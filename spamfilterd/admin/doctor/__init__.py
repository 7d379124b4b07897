"""What `spamfilter doctor` checks: the MTA and the verifier, read and never changed."""
