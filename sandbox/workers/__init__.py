"""Our own code in child processes, where it can be limited and killed.

A worker is a module that calls `child.serve`, run by a `parent.Worker`. They exchange the typed
messages of `messages.py`.
"""
