"""Deploying HelmReleases."""
