"""SQL and jq over stored texts. They run in the reader, which can be killed."""
