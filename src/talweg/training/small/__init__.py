"""`max_weights`: one small network that learns from the committee of a full fit."""
