"""The virtual filesystem. A build reads every file through `filesystem.FileSystem`."""
