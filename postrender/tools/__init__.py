"""Subprocesses and URLs: git and kubectl."""
