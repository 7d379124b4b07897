"""What `spamfilter doctor` checks: the MTA, other verifiers and DNS. It changes nothing."""
