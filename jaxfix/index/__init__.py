"""What can be installed: the bundled snapshot, the cache and the user's own links."""
