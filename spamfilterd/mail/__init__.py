"""Mailboxes, MIME, HTML and Unicode: from raw bytes to what a recipient sees."""
