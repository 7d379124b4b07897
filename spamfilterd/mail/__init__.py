"""From raw bytes to what a recipient sees: MIME, HTML, Unicode, addresses and links."""
