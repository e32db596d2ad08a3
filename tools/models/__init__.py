"""Write `catalog/models.json` from the configs of real checkpoints, as recipec itself reads them.

`sources.toml` lists the models and the config of each checkpoint. See `docs/catalog.md`.
"""
