"""The global build lock, the process pool and single-flight calls."""
