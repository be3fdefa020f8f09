"""Writing configs: `guard`, `capture` and `edit`."""
