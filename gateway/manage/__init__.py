"""Adds, removes and reports on the policy's upstreams, for `ctx-gateway servers`."""
