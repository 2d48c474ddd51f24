"""The ways to get members: trained networks that a model blends."""
