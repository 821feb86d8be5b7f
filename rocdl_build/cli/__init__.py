"""One file a command, and all printing."""
