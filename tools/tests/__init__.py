"""Tests of the maintenance commands: `python3 -m unittest discover -s tools -t .`."""
