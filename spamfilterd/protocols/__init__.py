"""The milter and spamd protocols as bytes in and events out, with no sockets."""
