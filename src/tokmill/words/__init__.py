"""From text to words: normalising, splitting and counting."""
