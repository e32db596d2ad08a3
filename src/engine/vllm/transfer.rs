//! What vLLM's KV connectors need, on one side and between the two.

use crate::base::diagnostic::Severity::{Error, Warning};
use crate::base::value::{Entry, Map, Node, Text};
use crate::base::version::Version;
use crate::engine::{Connectors, Findings, FlagPath, Knob, Load, Worker};

const TRANSFER: &str = "kv-transfer-config";
pub(super) const CONNECTOR: FlagPath = &[TRANSFER, "kv_connector"];
/// From this release on, NIXL's handshake covers the speculation method.
const HANDSHAKE_HAS_METHOD: Version = Version::new(0, 28, 0);

/// A stated config beats the role's `connector`, which beats the job's. `None` if the config cannot be read.
pub(super) fn connectors(worker: &Worker) -> Option<Connectors> {
    let own = worker.flags.as_written().get("connector").filter(|node| !node.is_null());
    let stated = worker.flags.get(TRANSFER).map(|entry| &entry.node);
    let by_launcher = worker.setup.connector.as_ref().map(|of_job| own.unwrap_or(of_job));
    if let Some(dotted) = worker.flags.at(CONNECTOR).filter(|entry| entry.key.contains('.')) {
        return Some(Connectors { names: vec![dotted.node.to_text()], span: dotted.node.span });
    }
    let Some(node) = stated.or(by_launcher) else { return Some(Connectors::default()) };
    let mut names = Vec::new();
    match node.as_str().map(str::to_lowercase).as_deref() {
        None if node.is_null() => {}
        None => add_names(node.as_map()?, &mut names),
        Some("null" | "none" | "") => {}
        Some("nixl") => names.push("NixlConnector".into()),
        Some("lmcache") => names.push("LMCacheConnectorV1".into()),
        Some("kvbm") => names.push("DynamoConnector".into()),
        Some("moriio") => names.push("MoRIIOConnector".into()),
        Some(_) if stated.is_some() => add_names(transfer_config(worker)?.1, &mut names),
        Some(_) => add_names(Node::parse_json(node.as_str()?, node.span).ok()?.as_map()?, &mut names),
    }
    Some(Connectors { names, span: node.span })
}

fn add_names(config: &Map, names: &mut Vec<Text>) {
    names.extend(config.get("kv_connector").and_then(|name| name.as_str()).map(Text::from));
    inner_configs(config).for_each(|inner| add_names(inner, names));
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

pub(super) fn check_pair(prefill: &Worker, decode: &Worker, found: &mut Findings) {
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

/// The connectors that a `MultiConnector` or another wrapper holds.
fn inner_configs(config: &Map) -> impl Iterator<Item = &Map> {
    let inner = config.get_at(&["kv_connector_extra_config", "connectors"]).and_then(|list| list.as_list());
    inner.into_iter().flatten().filter_map(|item| item.as_map())
}

/// Whether a connector of this name passes a test, be it alone or inside a wrapper.
fn has_connector(config: &Map, name: &str, test: &dyn Fn(&Map) -> bool) -> bool {
    config.get("kv_connector").and_then(|connector| connector.as_str()) == Some(name) && test(config)
        || inner_configs(config).any(|inner| has_connector(inner, name, test))
}
