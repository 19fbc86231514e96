"""From words to their counts."""
