"""From word counts to a Hugging Face tokenizer folder."""
