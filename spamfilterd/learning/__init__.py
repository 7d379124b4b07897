"""Who may teach, what a label changes, and when a new model goes live."""
