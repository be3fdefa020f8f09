"""Comparing two lists of resources."""
