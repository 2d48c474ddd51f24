"""From rows to a fitted model: validation, restarts, committees and the automatic recipe."""
