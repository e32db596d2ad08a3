"""Finds the checks in an engine's source, to tell what a release adds or drops and to date our demands."""
