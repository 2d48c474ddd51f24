"""Optimizers over flat vectors. Nothing here knows of networks or tables."""
