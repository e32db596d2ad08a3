//! A rule's page, in Markdown that also reads well in a terminal.

use std::fmt::Write;

use super::Rule;

/// The page of the rule with this name.
pub(crate) fn page(name: &str) -> Option<String> {
    let Rule { summary, why, bad, good, .. } = super::named(name)?;
    let mut page = format!("## {name}\n\n{}\n\n{}\n", sentence(summary), why.trim());
    for (heading, files) in [("Bad", bad), ("Good", good)] {
        for (path, content) in *files {
            let language = path.rsplit('.').next().unwrap_or_default();
            let _ = write!(
                page,
                "\n{heading}, `{path}`:\n\n```{language}\n{}\n```\n",
                content.strip_suffix('\n').unwrap_or(content)
            );
        }
    }
    Some(page)
}

/// Every rule in a table, then every page.
pub(crate) fn manual() -> String {
    let mut rules: Vec<&Rule> = super::all().collect();
    rules.sort_by_key(|rule| rule.id.name());
    let mut manual = String::from(
        "# Rules\n\n`recipec explain RULE` prints one of these pages. [Checking](checking.md) says how to silence a \
         rule or change its level.\n\n| Rule | Finds |\n|---|---|\n",
    );
    for rule in &rules {
        let _ = writeln!(manual, "| [`{0}`](#{0}) | {1} |", rule.id.name(), sentence(rule.summary).replace('|', "\\|"));
    }
    rules.iter().filter_map(|rule| page(rule.id.name())).fold(manual, |manual, page| manual + "\n" + &page)
}

fn sentence(summary: &str) -> String {
    let mut sentence = format!("{}.", summary.trim().trim_end_matches('.'));
    sentence.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    sentence
}
