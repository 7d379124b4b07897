"""The milter front end: one session, carried by the built-in engine or by pymilter."""
