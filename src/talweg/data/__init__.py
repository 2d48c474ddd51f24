"""The user's rows as numbers: the schema of their columns, statistics and folds."""
