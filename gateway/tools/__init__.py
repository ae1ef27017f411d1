"""The `ctx_*` tools: a module a family, and `toolbox.py` to list them."""
