"""The policy file, and the pure decisions that follow from it."""
