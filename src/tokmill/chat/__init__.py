"""Conversations: chat templates, rendering, and which tokens are learned."""
