"""Stored mail: files, Maildirs, mboxes and IMAP, cleaned of what earlier filters added."""
