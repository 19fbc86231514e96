"""Documents in memory and on disk, and the messages of a conversation."""
