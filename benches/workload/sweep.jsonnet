// The jobs of sweep.recipe, in schema 2.
function(count, period)
  local gpus = [['h200', 8], ['b200', 8], ['b300', 8], ['gb200', 4]];
  local env = {
    PYTHONUNBUFFERED: '1',
    NCCL_DEBUG: 'WARN',
    NCCL_CUMEM_ENABLE: '1',
    NCCL_MNNVL_ENABLE: '1',
    NCCL_NVLS_ENABLE: '1',
    MC_FORCE_MNNVL: '1',
    UCX_TLS: 'rc,cuda_copy,cuda_ipc,self',
    OMP_NUM_THREADS: '16',
    HF_HUB_OFFLINE: '1',
    TORCH_DISTRIBUTED_DEFAULT_TIMEOUT: '3600',
    SGLANG_DISAGGREGATION_BOOTSTRAP_TIMEOUT: '7200',
    SGLANG_DISAGGREGATION_WAITING_TIMEOUT: '7200',
  };
  local args = {
    'tensor-parallel-size': 8,
    'expert-parallel-size': 8,
    'context-length': 10240,
    'served-model-name': 'example/big-moe',
    'trust-remote-code': true,
    quantization: 'fp8',
    'kv-cache-dtype': 'fp8_e4m3',
    'attention-backend': 'flashinfer',
    'disaggregation-transfer-backend': 'mooncake',
    'disable-radix-cache': true,
    'page-size': 32,
    'stream-interval': 20,
    'watchdog-timeout': 3600,
    'decode-log-interval': 100,
    'enable-metrics': true,
  };
  local mtp = {
    'speculative-algorithm': 'EAGLE',
    'speculative-num-steps': 3,
    'speculative-eagle-topk': 1,
    'speculative-num-draft-tokens': 4,
  };
  local job(i) =
    local cap = 16 * (1 + i % period), gpu = gpus[i % 4];
    local role(workers, own) = { nodes: workers * 8 / gpu[1], workers: workers, gpus: 8, env: env, args: args + own };
    {
      schema: 2,
      name: 'job-' + i,
      model: { path: 'big-moe', container: 'dynamo-sglang', precision: 'fp8' },
      resources: { gpu_type: gpu[0], gpus_per_node: gpu[1] },
      slurm: { time_limit: '04:00:00' },
      dynamo: { source: { pypi: '0.9.1' } },
      engine: 'sglang',
      roles: {
        prefill: role(1 + i % 2, { 'max-running-requests': 8, 'mem-fraction-static': 0.7, 'chunked-prefill-size': 32768 }),
        decode: role(
          1 + i % 5,
          { 'max-running-requests': cap, 'mem-fraction-static': 0.85, 'cuda-graph-max-bs': cap } + (if i % 3 == 0 then mtp else {})
        ),
      },
      benchmark: { type: 'sa-bench', isl: 8192, osl: 1024, concurrencies: (cap / 2) + 'x' + cap },
    };
  std.manifestYamlStream([job(i) for i in std.range(0, count - 1)])
