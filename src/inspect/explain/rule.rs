//! The list of rules, and a rule's page.

use serde_json::json;

use crate::base::source::printable_json;
use crate::inspect::text::{Table, WIDTH};
use crate::rules;

/// Every rule with what it finds.
pub(crate) fn rule_list(as_json: bool) -> String {
    let mut all: Vec<_> = rules::all().collect();
    all.sort_by_key(|rule| rule.id.name());
    if as_json {
        return printable_json(
            &all.iter().map(|rule| json!({"rule": rule.id.name(), "summary": rule.summary})).collect::<Vec<_>>(),
        );
    }
    let (mut table, mut out) = (Table::new(&[], WIDTH), String::new());
    all.iter().for_each(|rule| table.row([rule.id.name(), rule.summary]));
    table.write(0, &mut out);
    out + "\n`recipec explain RULE` prints a rule's page, \
           and `recipec explain VALUE PATH` says where a value comes from\n"
}

/// The page of the rule with this name.
pub(crate) fn rule_page(name: &str, as_json: bool) -> Option<String> {
    let (rule, page) = rules::named(name).zip(rules::page(name))?;
    Some(if as_json {
        printable_json(&json!({"rule": rule.id.name(), "summary": rule.summary, "page": page}))
    } else {
        page
    })
}
