"""Errors and diagnostics, limits, origins and file I/O."""
