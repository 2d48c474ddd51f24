"""Figures for teaching, drawn from real runs through the public functions."""
