//! The list of rules, and a rule's page.

use serde_json::json;

use crate::base::source::printable_json;
use crate::inspect::text::{Table, WIDTH};
use crate::project::Project;
use crate::rules;

/// Every rule with what it finds: the built-in ones, then those of a project.
pub(crate) fn rule_list(project: Option<&Project>, as_json: bool) -> String {
    let mut all: Vec<(&str, String)> = rules::all().map(|rule| (rule.id.name(), rule.summary.into())).collect();
    all.sort();
    if let Some(Project { program, sources, .. }) = project {
        all.extend(program.rules.all().map(|rule| (rule.name.as_str(), rule.summary(sources))));
    }
    if as_json {
        return printable_json(
            &all.iter().map(|(rule, summary)| json!({"rule": rule, "summary": summary})).collect::<Vec<_>>(),
        );
    }
    let (mut table, mut out) = (Table::new(&[], WIDTH), String::new());
    all.iter().for_each(|(rule, summary)| table.row([*rule, summary]));
    table.write(0, &mut out);
    out + "\n`recipec explain RULE` prints a rule's page, \
           and `recipec explain VALUE PATH` says where a value comes from\n"
}

/// The page of the built-in rule with this name.
pub(crate) fn rule_page(name: &str, as_json: bool) -> Option<String> {
    let (rule, page) = rules::named(name).zip(rules::page(name))?;
    Some(formatted(name, rule.summary, page, as_json))
}

/// The page of a rule that a project declares.
pub(crate) fn own_rule_page(name: &str, Project { program, sources, .. }: &Project, as_json: bool) -> Option<String> {
    let rule = program.rules.named(name)?;
    Some(formatted(name, &rule.summary(sources), rule.page(sources), as_json))
}

fn formatted(name: &str, summary: &str, page: String, as_json: bool) -> String {
    if as_json { printable_json(&json!({"rule": name, "summary": summary, "page": page})) } else { page }
}
