//! Where each field that a rule reads stands in the two layouts.

use super::Key;

/// `NAME = path;` for both layouts, or `NAME = [schema 1] [schema 2];`.
macro_rules! keys {
    ($($name:ident = $($($both:ident).+)? $([$($old:ident).*] [$($new:ident).*])?;)*) => {
        $(pub(crate) const $name: Key = Key(
            $([&[$(stringify!($both)),+]; 2])?
            $([&[$(stringify!($old)),*], &[$(stringify!($new)),*]])?
        );)*
    };
}

keys! {
    MODEL_PATH = model.path;
    ENGINE_TYPE = [backend.type] [engine.type];
    SCHEMA = [] [schema];
    CONTAINER = model.container;
    PRECISION = model.precision;
    IDENTITY_IMAGE = identity.container.image;
    IDENTITY_FRAMEWORKS = identity.frameworks;
    SETUP_SCRIPT = setup_script;
    CLIENT_WITH_FRONTEND = benchmark.colocate_with_frontend;
    CONTAINER_MOUNTS = container_mounts;
    EXTRA_MOUNT = extra_mount;
    TIME_LIMIT = slurm.time_limit;
    SBATCH_DIRECTIVES = sbatch_directives;
    SRUN_OPTIONS = srun_options;
    HEALTH_ATTEMPTS = health_check.max_attempts;
    HEALTH_INTERVAL = health_check.interval_seconds;

    RESOURCES = [resources] [roles];
    GPU_TYPE = resources.gpu_type;
    GPUS_PER_NODE = resources.gpus_per_node;
    SPREAD_WORKERS = resources.spread_workers;
    HET_JOBS = resources.het_jobs;
    DEDICATED_INFRA = [infra.etcd_nats_dedicated_node] [];

    ENGINE = [backend] [engine];
    COLOCATION = [backend.allow_prefill_decode_colocation] [engine.allow_prefill_decode_colocation];
    COLOCATION_ACROSS_NODES =
        [backend.allow_prefill_decode_colocation_across_nodes] [engine.allow_prefill_decode_colocation_across_nodes];
    DP_LAUNCH_MODE = [backend.dp_launch_mode] [engine.dp_launch_mode];
    CONNECTOR = [backend.connector] [engine.connector];
    MOONCAKE_STORE = [backend.mooncake_kv_store] [engine.mooncake_kv_store];
    FAILOVER = [] [engine.failover];

    FRONTEND_TYPE = frontend.type;
    MULTIPLE_FRONTENDS = frontend.enable_multiple_frontends;
    FRONTEND_PLACEMENT = [frontend.orchestrator_placement] [frontend.placement.node];
    DEDICATED_FRONTEND = [frontend.dedicated_node] [];
    FRONTEND_ENV = frontend.env;
    EPP_CONFIG = [] [frontend.epp_config];
    WORKER_SELECTION = [] [frontend.worker_selection];

    DYNAMO_INSTALL = dynamo.install;
    DYNAMO_RELEASE = [dynamo.version] [dynamo.source.pypi];
    DYNAMO_HASH = [dynamo.hash] [];
    DYNAMO_WHEEL = [dynamo.wheel] [dynamo.source.wheel];
    DYNAMO_PATCHES = [dynamo.cargo_patches] [dynamo.source.patches];
    DYNAMO_TOP_OF_TREE = dynamo.top_of_tree;
    DYNAMO_SOURCE = [] [dynamo.source];
    DYNAMO_GIT = [] [dynamo.source.git];
    DYNAMO_REV = [] [dynamo.source.rev];
    DYNAMO_SHA = [] [dynamo.source.sha];
    DYNAMO_PYPI = [] [dynamo.source.pypi];
    DYNAMO_SIDECAR = [] [dynamo.sidecar];
    SIDECAR_PORT = [] [dynamo.sidecar_port];

    BENCHMARK = benchmark;
    BENCHMARK_TYPE = benchmark.type;
    ISL = benchmark.isl;
    OSL = benchmark.osl;
    USE_CHAT_TEMPLATE = benchmark.use_chat_template;
    CUSTOM_TOKENIZER = benchmark.custom_tokenizer;
    TOKENIZER_MODE = benchmark.tokenizer_mode;
    REQ_RATE = benchmark.req_rate;
    RANDOM_RANGE_RATIO = benchmark.random_range_ratio;
    NUM_PROMPTS_MULT = benchmark.num_prompts_mult;
    CLIENT_PLACEMENT = [benchmark.client_placement] [benchmark.placement.node];
    DEDICATED_CLIENT = [benchmark.client_dedicated_node] [];
    DATASET_NAME = benchmark.dataset_name;
    DATASET_PATH = benchmark.dataset_path;
    TRACE_FILE = benchmark.trace_file;
    BENCHMARK_COMMAND = benchmark.command;
    MOONCAKE_WORKLOAD = benchmark.mooncake_workload;
    TTFT_THRESHOLD = benchmark.ttft_threshold_ms;
    ITL_THRESHOLD = benchmark.itl_threshold_ms;
    NUM_EXAMPLES = benchmark.num_examples;
    MAX_TOKENS = benchmark.max_tokens;
    NUM_THREADS = benchmark.num_threads;
    REPEAT = benchmark.repeat;
    NUM_SHOTS = benchmark.num_shots;
    SLOW_DOWN_SLEEP = benchmark.slow_down_sleep_time;
    SLOW_DOWN_WAIT = benchmark.slow_down_wait_time;

    PROFILING_TYPE = profiling.type;
    PROFILING_DELAY = profiling.delay_secs;
    PROFILING_DURATION = profiling.duration_secs;
    PROFILING_PREFILL = profiling.prefill;
    PROFILING_DECODE = profiling.decode;
    PROFILING_AGG = profiling.aggregated;

    OBSERVABILITY_ENABLED = observability.enabled;
    NSIGHT_ENABLED = [] [observability.nsys.enabled];
    TACHOMETER_ENABLED = observability.tachometer.enabled;
    TACHOMETER_BINARY = observability.tachometer.binary_path;
    TACHOMETER_RATE = [observability.tachometer.default_frequency] [observability.tachometer.collect_interval_ms];
    TACHOMETER_SYNC = observability.tachometer.sync_interval_secs;
    TACHOMETER_THREADS = observability.tachometer.compaction_threads;
    TACHOMETER_FOLDER = observability.tachometer.storage_subdir;
    TACHOMETER_DCGM = observability.tachometer.dcgm_exporter;
    TACHOMETER_NODE = observability.tachometer.node_exporter;
    TACHOMETER_PROCESS = [] [observability.tachometer.process_exporter];

    TELEMETRY_ENABLED = telemetry.enabled;
    TELEMETRY_PROVIDER = [telemetry.provider] [];
    TELEMETRY_SCRAPER_IMAGE = [telemetry.container_image] [];
    TELEMETRY_DCGM = telemetry.dcgm_exporter;
    TELEMETRY_NODE = [telemetry.node_exporter] [];
    TELEMETRY_CPU = [] [telemetry.cpu_power_exporter];
    TELEMETRY_CPU_ENABLED = [] [telemetry.cpu_power.enabled];
    TELEMETRY_PERIOD = [telemetry.default_frequency] [telemetry.collect_interval_ms];
    TELEMETRY_FOLDER = telemetry.storage_subdir;
    TELEMETRY_STARTUP_TIMEOUT = telemetry.startup_timeout_seconds;
    TELEMETRY_REQUEST_TIMEOUT = telemetry.request_timeout_seconds;
    TELEMETRY_JOIN_TIMEOUT = telemetry.collector_join_timeout_seconds;

    SERVICES = [] [services];
    HOST_COMMANDS = [] [host_setup.commands];
    HOST_TEARDOWN = [] [host_setup.teardown];
    HOST_TIMEOUT = [] [host_setup.timeout_seconds];
    FATAL_LOG_PATTERNS = [] [health_check.extra_fatal_log_patterns];
}

// These are relative to an exporter, an engine, a role, a service or a phase of profiling.
keys! {
    SERVICE_NAME = name;
    IMAGE = container_image;
    PORT = port;
    TYPE = type;
    ROLE_ENGINE = engine;
    EXTRA_ARGS = extra_args;
    KV_EVENTS = kv_events;
    SIDECAR = sidecar;
    ENABLED = enabled;
    COMMAND = command;
    NODE = placement.node;
    POOL = placement.pool;
    NODES = nodes;
    TERMINAL = terminal;
    EXTERNAL = external;
    BINARY = binary;
    GPU_INDICES = gpu_indices;
    STORE_CONFIG = mooncake_store_config;
    NUMA_MEMORY = numa_memory_bind;
    NUMA_CPU = numa_cpu_bind;
    CAPTURE_SCOPE = capture_scope;
    WORKER_INDEX = worker_index;
}
