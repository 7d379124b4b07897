"""The set-up page and the life of the package, tried in a throw-away Debian root."""
