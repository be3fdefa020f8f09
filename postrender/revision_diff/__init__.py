"""`diff --base`: a working tree against its merge base."""
