"""The gateway's speed beside a direct connection and its peers. The method is in docs/speed.md."""
