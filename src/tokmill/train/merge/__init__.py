"""Training by merges: BPE, WordPiece, parity and extension."""
