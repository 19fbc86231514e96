"""From raw shards to a clean corpus."""
