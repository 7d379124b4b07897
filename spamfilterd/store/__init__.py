"""The database: the ledger of labelled mail, and the models fitted to it."""
