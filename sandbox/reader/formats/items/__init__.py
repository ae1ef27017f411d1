"""Lists in a layout of their own, read by finding the unit that repeats."""
