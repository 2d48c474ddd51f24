"""Choosing inputs with a fitted model: the best design, and the runs to make next."""
