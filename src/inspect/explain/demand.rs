//! The list of the engines' demands, and a demand's page.

use serde_json::json;

use crate::base::source::printable_json;
use crate::catalog::EngineKind;
use crate::inspect::text::{Table, WIDTH};
use crate::rules::written::{Demand, demands};

fn all() -> impl Iterator<Item = &'static Demand> {
    EngineKind::ALL.into_iter().flat_map(demands)
}

fn described(demand: &Demand) -> serde_json::Value {
    let rule = demand.whole();
    let ranges = rule.releases.as_ref().map(|releases| {
        releases.ranges().iter().map(|(first, last)| [first.to_string(), last.to_string()]).collect::<Vec<_>>()
    });
    json!({
        "demand": demand.name,
        "engine": demand.engine.name(),
        "rule": rule.id.name(),
        "topic": demand.topic,
        "releases": ranges,
        "source": rule.source,
        "anchor": rule.anchor,
        "text": demand.text,
        "bad": rule.example_source(false, demand.text, demand.engine),
        "good": rule.example_source(true, demand.text, demand.engine),
    })
}

/// Every demand, with the rule that it is reported under and the releases in which it was seen.
pub(crate) fn demand_list(as_json: bool) -> String {
    if as_json {
        return printable_json(&all().map(described).collect::<Vec<_>>());
    }
    let (mut table, mut out) = (Table::new(&[], WIDTH), String::new());
    for demand in all() {
        let rule = demand.whole();
        let releases = rule.releases.map_or("any".into(), |releases| releases.to_string());
        table.row([demand.name, rule.id.name(), &format!("{} {releases}", demand.engine.name())]);
    }
    table.write(0, &mut out);
    out + "\n`recipec explain DEMAND` prints one, with its source and its examples\n"
}

/// The demand with this name, as the catalog states it.
pub(crate) fn demand_page(name: &str, as_json: bool) -> Option<String> {
    let demand = all().find(|demand| demand.name == name)?;
    Some(if as_json { printable_json(&described(demand)) } else { format!("{}\n", demand.text) })
}
