"""Measure the memory estimate and `recipec plan` on real data. See `docs/memory.md` and `docs/plan.md`."""
