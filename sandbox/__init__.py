"""Child processes that run code and queries under limits, and guarded fetching."""
