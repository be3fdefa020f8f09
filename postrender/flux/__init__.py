"""Reconciling a Flux repository, and rendering its HelmReleases."""
