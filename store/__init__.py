"""What is kept on disk: payloads, their records, the ledger and session events."""
