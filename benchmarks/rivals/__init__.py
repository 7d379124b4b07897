"""Bogofilter, rspamd and SpamAssassin, trained and run offline as private instances."""
