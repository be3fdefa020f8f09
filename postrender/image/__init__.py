"""Image references, and their occurrences in objects."""
