"""What is kept on disk: stored texts, the ledger, sessions' history, pins and users."""
