base:
  name: split
  model: {path: tiny, container: "lmsysorg/sglang:v0.5.17", precision: fp8}
  resources: {gpu_type: h200, gpus_per_node: 8, prefill_nodes: 1, prefill_workers: 1, decode_nodes: 1, decode_workers: 2}
  backend:
    sglang_config:
      prefill: {tp-size: 8, disaggregation-mode: prefill, disaggregation-transfer-backend: nixl}
      decode: {tp-size: 4, disaggregation-mode: decode, disaggregation-transfer-backend: nixl}
  benchmark: {type: sa-bench, isl: 32, osl: 10, concurrencies: 2x4}
override_small:
  backend: {sglang_config: {decode: {max-running-requests: 8}}}
override_large:
  backend: {sglang_config: {decode: {max-running-requests: 32}}}
