"""The methods that step on a whole objective."""
