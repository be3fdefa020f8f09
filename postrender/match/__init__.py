"""Resource selection: targets, label selectors, globs and regular expressions."""
