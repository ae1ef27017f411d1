"""`ctx-gateway hook ID EVENT`: a client's own tools, and working state across compaction.

The payload becomes an `Event`, `decisions` answers it with a `Decision`, and the client's profile
spells that out. A process starts for every event, so each imports only what it needs.
"""
