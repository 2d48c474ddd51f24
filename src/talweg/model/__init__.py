"""A fitted model as plain arrays: columns, networks, prediction and its file."""
