"""Refreshes the schema-2 fields of `catalog/srt-slurm.json` from the JSON Schemas that srt-slurm publishes.

`published` reads a JSON Schema into fields, and `refresh` merges them into the catalog.
"""
