"""Adds an SGLang, vLLM, ATOM or Dynamo release to the flag catalog.

`wheel` opens the release, `sglang`, `vllm`, `atom` and `dynamo` read its syntax trees into a `Release`,
`history` merges that with the releases already known, and `store` writes the file.
None of the wheel's code is ever run.
"""
