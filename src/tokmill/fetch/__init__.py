"""From sources to raw shards."""
