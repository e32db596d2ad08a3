name: one-node
model: {path: tiny, container: "lmsysorg/sglang:v0.5.17", precision: fp8}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1, gpus_per_agg: 4}
backend:
  sglang_config:
    aggregated:
      tp-size: 4
      max-running-requests: 4
benchmark: {type: sa-bench, isl: 32, osl: 10, concurrencies: 1x4x8}
