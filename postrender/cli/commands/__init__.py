"""One module for each command, with `USAGE`, `DESCRIPTION`, `EXAMPLE`, `add_arguments` and `run`."""
