"""Figures of runs, of functions and of models."""
