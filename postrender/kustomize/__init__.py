"""The build of a loaded kustomization: its fields become steps, which transform a set of resources."""
