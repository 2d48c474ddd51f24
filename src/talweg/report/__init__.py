"""Plots, the gallery, and the page that judges a fit."""
