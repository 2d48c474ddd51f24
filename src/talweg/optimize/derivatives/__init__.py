"""Finite differences, and the curvature of an objective."""
