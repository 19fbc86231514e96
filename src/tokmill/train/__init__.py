"""From word counts to a model."""
