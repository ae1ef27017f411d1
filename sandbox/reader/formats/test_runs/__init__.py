"""What test runners print. A record is a test."""
