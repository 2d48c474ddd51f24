"""Methods that step on a few terms of a sum at a time."""
