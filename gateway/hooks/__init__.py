"""`ctx-gateway hook ID EVENT`: a client's own tools, and working state across compaction.

A dialect turns the client's payload into an `Event`; `core` answers it with a `Decision`; the
dialect turns that into the client's answer. A process starts for every event, so nothing on
that way may import more than it needs.
"""
