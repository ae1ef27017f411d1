"""The side of the gateway that agents connect to."""
