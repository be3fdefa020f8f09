"""The template functions. Each module has a table, `FUNCTIONS`, which dialects.py combines."""
