//! A diff for a terminal, for a pull request and for programs.

use std::collections::BTreeSet;
use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::blame::{Edit, Line};
use super::group::{Change, Effect};
use super::{Diff, JobRef, NEW, OLD, memory};
use crate::base::source::{Span, printable, printable_json};
use crate::base::value::Value;
use crate::base::wording::counted;
use crate::inspect::text::{Table, abridged, joined, roll, statement};
use crate::inspect::values::literal;

/// Unless all are asked for, a list names this many jobs or places.
const NAMED: usize = 12;
/// Markdown folds a longer list of jobs away.
const UNFOLDED: usize = 5;
const WIDEST_CELL: usize = 56;

impl Diff<'_> {
    /// `all` leaves no list of jobs or places short.
    pub(crate) fn human(&self, revision: &str, all: bool) -> String {
        let most = if all { usize::MAX } else { NAMED };
        let mut out = String::new();
        for change in &self.changes {
            out += &roll("", &self.places(change), most);
            self.edited_text(change, most).iter().for_each(|line| _ = writeln!(out, "  {line}"));
            for (jobs, effects) in by_jobs(change) {
                let mut table = Table::new(&[], WIDEST_CELL);
                effects.iter().for_each(|effect| table.row([effect.title(), effect.transition(str::to_owned)]));
                table.write(2, &mut out);
                out += &roll(&format!("    in {}: ", counted(jobs.len(), "job")), &self.labels(jobs), most);
            }
            out.push('\n');
        }
        let estimates = memory::gathered(&self.memory);
        if !estimates.is_empty() {
            out += "estimated memory of a worker:\n";
            for (text, jobs) in estimates.iter().take(most) {
                let labels = self.labels(&jobs.iter().copied().collect());
                out +=
                    &format!("  {text}\n{}", roll(&format!("    in {}: ", counted(jobs.len(), "job")), &labels, most));
            }
            out.extend((estimates.len() > most).then(|| format!("  and {} more\n", estimates.len() - most)));
            out.push('\n');
        }
        for (title, jobs) in self.lists() {
            let _ = writeln!(out, "{title}: {}", counted(jobs.len(), "job"));
            let mut table = Table::new(&[], WIDEST_CELL);
            jobs.iter().take(most.saturating_mul(4)).for_each(|job| table.row([job.label(), job.shape.summary()]));
            if let Some(left) = jobs.len().checked_sub(most.saturating_mul(4)).filter(|left| *left > 0) {
                table.line(&format!("and {left} more"));
            }
            table.write(2, &mut out);
            out.push('\n');
        }
        out + &printable(&self.summary(revision)) + "\n"
    }

    /// Whatever comes from a user's files stands in code, where Markdown and HTML mean nothing.
    pub(crate) fn markdown(&self, revision: &str) -> String {
        let mut out = format!("## Deployments\n\n{}.\n", capitalized(&self.summary(&code(revision))));
        for change in &self.changes {
            let places = self.places(change);
            let title = change.edits.first().map_or_else(|| capitalized(&places[0]), |_| code(&places[0]));
            let more = if places.len() > 1 {
                format!(" and {}", counted(places.len() - 1, "more place"))
            } else {
                String::new()
            };
            let _ = write!(out, "\n### {title}{more}\n");
            let text = self.edited_text(change, NAMED).join("\n");
            if !text.is_empty() {
                let fence = "`".repeat(longest_backticks(&text).max(2) + 1);
                let _ = write!(out, "\n{fence}diff\n{text}\n{fence}\n");
            }
            for (jobs, effects) in by_jobs(change) {
                out.push('\n');
                effects.iter().for_each(|it| _ = writeln!(out, "- {}: {}", code(&it.title()), it.transition(code)));
                let labels: Vec<String> = self.labels(jobs).iter().map(|label| code(label)).collect();
                let _ = match labels.len() {
                    ..=UNFOLDED => write!(out, "\nIn {}: {}\n", counted(labels.len(), "job"), labels.join(", ")),
                    count => write!(
                        out,
                        "\n<details><summary>In {count} jobs</summary>\n\n- {}\n\n</details>\n",
                        labels.join("\n- ")
                    ),
                };
            }
        }
        out.extend((!self.memory.is_empty()).then_some("\n### Estimated memory of a worker\n\n"));
        for (text, jobs) in memory::gathered(&self.memory) {
            let labels: Vec<String> = jobs.iter().map(|job| code(&self.changed[*job].label())).collect();
            let _ = writeln!(out, "- {text}, in {}", abridged(&labels, UNFOLDED, ", "));
        }
        for (title, jobs) in self.lists() {
            let _ = write!(out, "\n### {}\n\n", capitalized(title));
            jobs.iter().for_each(|job| _ = writeln!(out, "- {}: {}", code(&job.label()), job.shape.summary()));
        }
        out
    }

    pub(crate) fn json(&self, revision: &str) -> String {
        let job = |job: &JobRef| {
            let about = json!({
                "label": job.label(),
                "name": job.shape.name,
                "yaml": job.shape.yaml(),
                "concurrencies": job.shape.points,
            });
            joined(job.row.to_json(self.sources), about)
        };
        let line = |line: Option<Line>| {
            let line = line?;
            let file = self.sources.file(line.file).path.display().to_string();
            Some(json!({"file": file, "line": line.number, "text": self.text(line)}))
        };
        let edit = |edit: &Edit| json!({"old": line(edit.lines[OLD]), "new": line(edit.lines[NEW])});
        let effect = |effect: &Effect| {
            let roles: Vec<&str> = effect.roles.iter().map(|role| role.name()).collect();
            let mut json = json!({"name": effect.name, "roles": roles});
            for (key, value) in ["old", "new"].into_iter().zip(&effect.values) {
                value.iter().for_each(|value| json[key] = value.to_serde());
            }
            joined(json, json!({"jobs": effect.jobs}))
        };
        let change = |change: &Change| {
            json!({
                "edits": change.edits.iter().map(edit).collect::<Vec<_>>(),
                "values": change.effects.iter().map(effect).collect::<Vec<_>>(),
                "jobs": change.jobs,
            })
        };
        let jobs = |jobs: &[JobRef]| jobs.iter().map(job).collect::<Vec<_>>();
        printable_json(&json!({
            "revision": revision,
            "complete": self.is_complete,
            "changes": self.changes.iter().map(change).collect::<Vec<_>>(),
            "changed": jobs(&self.changed),
            "memory": self.memory.iter().map(|(job, moved)| moved.to_json(*job)).collect::<Vec<_>>(),
            "added": jobs(&self.added),
            "removed": jobs(&self.removed),
            "not_compared": jobs(&self.uncompared),
            "unchanged": self.unchanged,
        }))
    }

    fn lists(&self) -> impl Iterator<Item = (&'static str, &Vec<JobRef<'_>>)> {
        let lists =
            [("added", &self.added), ("removed", &self.removed), ("not compared, because of errors", &self.uncompared)];
        lists.into_iter().filter(|(_, jobs)| !jobs.is_empty())
    }

    fn summary(&self, revision: &str) -> String {
        let doubt = if self.is_complete { "" } else { "; errors may hide more" };
        if self.changed.is_empty() && self.lists().next().is_none() {
            return format!("no deployment changes since {revision} ({}){doubt}", counted(self.unchanged, "job"));
        }
        let counts = [
            (self.changed.len(), "changed"),
            (self.added.len(), "added"),
            (self.removed.len(), "removed"),
            (self.uncompared.len(), "not compared"),
            (self.unchanged, "unchanged"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0).enumerate();
        let part = |(at, (count, what)): (usize, (usize, &str))| match at {
            0 => format!("{} {what}", counted(count, "job")),
            _ => format!("{count} {what}"),
        };
        format!("since {revision}: {}{doubt}", counts.map(part).collect::<Vec<_>>().join(", "))
    }

    fn labels(&self, jobs: &BTreeSet<usize>) -> Vec<String> {
        jobs.iter().map(|job| self.changed[*job].label()).collect()
    }

    /// The first line of each run of edited lines.
    fn places(&self, change: &Change) -> Vec<String> {
        let place = |edits: &[Edit]| {
            let now = edits.iter().find_map(|edit| edit.lines[NEW]);
            let line = now.or(edits[0].lines[OLD])?;
            let path = self.sources.file(line.file).path.display();
            Some(format!("{path}:{}{}", line.number, if now.is_some() { "" } else { " (old line)" }))
        };
        let places: Vec<String> = change.edits.chunk_by(|a, b| a.hunk == b.hunk).filter_map(place).collect();
        if places.is_empty() {
            vec!["no single line: a rename, a moved item, or the configuration".into()]
        } else {
            places
        }
    }

    fn text(&self, line: Line) -> String {
        statement(Span::new(line.file, self.sources.file(line.file).line_range(line.number)), self.sources)
    }

    /// Each edited line once, though the same edit may have been made in many files.
    fn edited_text(&self, change: &Change, most: usize) -> Vec<String> {
        let side = |side: usize, sign: char| {
            let lines = change.edits.iter().filter_map(|edit| edit.lines[side]);
            let texts: IndexSet<String> = lines.map(|line| format!("{sign} {}", printable(&self.text(line)))).collect();
            let left = (texts.len() > most).then(|| format!("  and {} more", texts.len() - most));
            texts.into_iter().take(most).chain(left)
        };
        side(OLD, '-').chain(side(NEW, '+')).collect()
    }
}

/// The effects of a change, gathered by the jobs that they reach.
fn by_jobs(change: &Change) -> IndexMap<&BTreeSet<usize>, Vec<&Effect>> {
    let mut gathered: IndexMap<_, Vec<_>> = IndexMap::new();
    change.effects.iter().for_each(|effect| gathered.entry(&effect.jobs).or_default().push(effect));
    gathered
}

impl Effect {
    fn title(&self) -> String {
        let roles: Vec<&str> = self.roles.iter().map(|role| role.name()).collect();
        if roles.is_empty() { self.name.clone() } else { format!("{}.{}", roles.join(", "), self.name) }
    }

    fn transition(&self, quote: fn(&str) -> String) -> String {
        let side =
            |value: &Option<Value>| value.as_ref().map_or_else(|| "unset".into(), |value| quote(&literal(value)));
        format!("{} → {}", side(&self.values[OLD]), side(&self.values[NEW]))
    }
}

fn capitalized(text: &str) -> String {
    let mut text = text.to_owned();
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A code span that no text can end early.
fn code(text: &str) -> String {
    let text = printable(text);
    let fence = "`".repeat(longest_backticks(&text) + 1);
    let space = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}
