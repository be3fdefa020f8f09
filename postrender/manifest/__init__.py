"""Kubernetes objects: streams and files of them, their pods, and their Secrets."""
