"""One Helm release: deploy, preview and rollback."""
