//! What vLLM's KV connectors need, on one side and between the two.

use crate::base::diagnostic::Severity::{Error, Warning};
use crate::base::value::{Entry, Map};
use crate::base::version::Version;
use crate::engine::{Findings, FlagPath, Knob, Load, RoleKind, Worker};

const TRANSFER: &str = "kv-transfer-config";
pub(super) const CONNECTOR: FlagPath = &[TRANSFER, "kv_connector"];
const ROLE: FlagPath = &[TRANSFER, "kv_role"];
const NO_HYBRID_MANAGER: &str = "disable-hybrid-kv-cache-manager";
/// From this release on, NIXL's handshake covers the speculation method.
const HANDSHAKE_HAS_METHOD: Version = Version::new(0, 28, 0);

pub(super) fn check(worker: &Worker, found: &mut Findings) {
    let Some((transfer, config)) = transfer_config(worker) else { return };
    let (flags, refused) = (&worker.flags, worker.always_refused());
    check_role(worker, found);
    // The engine looks at this name only, and not at `PYTORCH_ALLOC_CONF`.
    let allocator = worker.variable("PYTORCH_CUDA_ALLOC_CONF");
    let expandable = allocator.filter(|entry| entry.node.to_text().contains("expandable_segments:True"));
    // Sleep mode brings that allocator with it.
    let has_cumem = || flags.is_on("enable-cumem-allocator") || flags.is_on("enable-sleep-mode");
    if has_connector(config, "SimpleCPUOffloadConnector", &|_| true)
        && let Some(variable) = expandable.filter(|_| !has_cumem())
    {
        let message = "vLLM refuses SimpleCPUOffloadConnector with expandable segments";
        found.report(refused, [transfer, variable], message, "add `enable-cumem-allocator`, or remove the variable");
    }
}

pub(super) fn check_engine_id(worker: &Worker, load: &Load, found: &mut Findings) {
    let Some((transfer, config)) = transfer_config(worker) else { return };
    let states_id = |nixl: &Map| nixl.get("engine_id").is_some_and(|id| !id.is_null());
    if load.workers > 1 && has_connector(config, "NixlConnector", &states_id) {
        let message = format!("all {} {} workers get the same NIXL `engine_id`", load.workers, worker.name());
        let help = "remove `engine_id`, so that each worker makes its own";
        found.report(Error, [transfer].into_iter().chain(load.stated_workers), message, help);
    }
}

fn check_role(worker: &Worker, found: &mut Findings) {
    let (flags, kind) = (&worker.flags, worker.kind);
    match (flags.text(ROLE), kind) {
        (None, _) => {
            let help = "add `\"kv_role\": \"kv_both\"`";
            found.report(worker.always_refused(), flags.at(CONNECTOR), "a KV connector needs a `kv_role`", help);
        }
        (Some(role @ "kv_consumer"), RoleKind::Prefill) | (Some(role @ "kv_producer"), RoleKind::Decode) => {
            let message = format!("{}'s connector is a `{role}`, which is the other side's role", worker.name());
            found.report(
                Warning,
                flags.at(ROLE),
                message,
                "prefill produces and decode consumes; `kv_both` suits both",
            );
        }
        _ => {}
    }
}

pub(super) fn check_pair(prefill: &Worker, decode: &Worker, found: &mut Findings) {
    for (with, without) in [(prefill, decode), (decode, prefill)] {
        if let Some((on, off)) = with.flags.negation(NO_HYBRID_MANAGER).zip(without.flags.get(NO_HYBRID_MANAGER)) {
            let message =
                format!("the hybrid KV cache manager is on for {} but off for {}", with.name(), without.name());
            found.report(
                Warning,
                [off, on],
                message,
                "NIXL compares it when the two sides connect: give both the same",
            );
        }
    }
    let [sent, received] = [prefill, decode].map(|worker| worker.speculation.as_ref().map(|it| it.method.name()));
    let is_compared = || {
        let is_lenient = |nixl: &Map| {
            let setting = nixl.get_at(&["kv_connector_extra_config", "enforce_handshake_compat"]);
            setting.is_some_and(|setting| setting.as_bool() == Some(false))
        };
        decode.setup.release.version().is_some_and(|release| release >= HANDSHAKE_HAS_METHOD)
            && transfer_config(decode)
                .is_none_or(|(_, config)| has_connector(config, "NixlConnector", &|nixl| !is_lenient(nixl)))
    };
    if sent != received && is_compared() {
        let [sent, received] = [sent, received].map(|method| method.unwrap_or("none"));
        let message = format!("prefill's speculation is `{sent}` but decode's is `{received}`");
        let help = "NIXL compares the method when the two sides connect: give both the same";
        found.report(Warning, decode.knob(Knob::Method).chain(prefill.knob(Knob::Method)), message, help);
    }
}

fn transfer_config(worker: &Worker) -> Option<(&Entry, &Map)> {
    let stated = worker.flags.stated(TRANSFER)?;
    Some((stated.entry, stated.json().ok()?.as_map()?))
}

/// Whether a connector of this name passes a test, be it alone or inside a `MultiConnector`.
fn has_connector(config: &Map, name: &str, test: &dyn Fn(&Map) -> bool) -> bool {
    let inner = config.get_at(&["kv_connector_extra_config", "connectors"]).and_then(|list| list.as_list());
    config.get("kv_connector").and_then(|connector| connector.as_str()) == Some(name) && test(config)
        || inner.into_iter().flatten().filter_map(|item| item.as_map()).any(|inner| has_connector(inner, name, test))
}
