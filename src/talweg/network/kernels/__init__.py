"""The compiled passes over blocks of rows."""
