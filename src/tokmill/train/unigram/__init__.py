"""Training a Unigram model."""
