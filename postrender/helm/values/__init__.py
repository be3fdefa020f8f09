"""Chart values: layers, files and assignments."""
