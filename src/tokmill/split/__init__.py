"""From text to words: normalising, and the scanner that runs a regex as a table."""
