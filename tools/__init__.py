"""Maintenance commands. Run them from the root of the repository."""
