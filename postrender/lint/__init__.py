"""`check`: the violations in a set of objects, or in what a Flux repository renders."""
