"""A tokenizer in the files of other tools: one module for each format."""
