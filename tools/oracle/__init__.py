"""Puts jobs to the real SGLang and vLLM, on a machine without a GPU."""
