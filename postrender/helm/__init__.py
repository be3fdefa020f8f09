"""The helm client, charts and values. No Flux objects."""
