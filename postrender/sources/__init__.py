"""Fetching git, OCI and chart sources, for `helmCharts` and for Flux."""
