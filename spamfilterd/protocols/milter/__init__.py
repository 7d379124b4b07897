"""The milter protocol as bytes in, events out, and an answer back to bytes. No I/O."""
