"""A pretrained network, fitted to another tokenizer."""
