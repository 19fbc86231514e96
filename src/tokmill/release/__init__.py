"""Release folders, their cards and their upload."""
