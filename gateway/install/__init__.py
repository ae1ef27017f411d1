"""Puts the gateway into a client's settings, moves the client's servers, and undoes both."""
