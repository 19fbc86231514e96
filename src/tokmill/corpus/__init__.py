"""From sources to clean Parquet shards."""
