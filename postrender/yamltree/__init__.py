"""YAML support that is independent of Kubernetes: documents, immutable trees, parsers and the emitter."""
