"""Applying and deleting plain objects through kubectl."""
