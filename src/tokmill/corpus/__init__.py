"""From sources to clean documents."""
