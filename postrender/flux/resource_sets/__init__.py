"""The ResourceSets of flux-operator: their inputs, their templates, and the data that their objects copy."""
