"""From documents to rows of ids."""
