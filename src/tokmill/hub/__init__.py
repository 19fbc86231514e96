"""The Hugging Face Hub: the client, and what its errors mean."""
