//! The statements of a variant that make its jobs the twins that their YAML would get.

use indexmap::{IndexMap, IndexSet};

use super::matrix::{Matrix, label};
use crate::base::value::{Entry, Node, Text, Value};
use crate::engine::twin::{Adjustment, Reason};
use crate::engine::{RoleKind, Speculative};
use crate::rewrite::mtp::{Baseline, Request, flag_value};
use crate::srt::deployment::key;
use crate::srt::{Job, Role};
use crate::syntax::spell;

/// Each statement with the role that it is for, and the jobs that need it.
#[derive(Default)]
struct Needed<'a>(IndexMap<(Option<RoleKind>, String), Vec<&'a Job>>);

impl<'a> Needed<'a> {
    fn add(&mut self, job: &'a Job, role: Option<RoleKind>, statement: String) {
        self.0.entry((role, statement)).or_default().push(job);
    }

    /// A statement that only some jobs need gets a condition.
    fn statements(self, baselines: &[Baseline]) -> Vec<String> {
        let mut statements = Vec::new();
        for ((role, statement), jobs) in self.0 {
            let has_role = |job: &&Job| role.is_none_or(|role| job.workers_of(role) > 0);
            let all: Vec<&Job> = baselines.iter().map(|baseline| baseline.job).filter(has_role).collect();
            if jobs.len() == all.len() {
                statements.push(statement);
            } else {
                statements.push(format!("when {} {{ {statement} }}", condition(&jobs, &all)));
            }
        }
        statements
    }
}

/// The statements for what the command line asks.
pub(super) fn requested(baselines: &[Baseline], request: &Request) -> Vec<String> {
    let divisor = request.tuning.batch_divisor.filter(|divisor| *divisor > 1);
    let batch = divisor.map(|divisor| format!("batch = {}", divided(divisor)));
    let memory = request.tuning.memory.as_ref().map(|memory| format!("memory = {}", memory.to_text()));
    let tuning = Vec::from_iter(batch.into_iter().chain(memory)).join("; ");

    let (mut of_job, mut of_role) = (Needed::default(), Needed::default());
    for baseline in baselines {
        let (job, Speculative { method, tokens, draft, .. }) = (baseline.job, &baseline.speculative);
        let draft = draft.as_ref().map(|draft| format!(", draft = {}", spell::string(draft))).unwrap_or_default();
        let speculative = format!("speculative = {}({tokens}{draft})", method.name());
        for Role { kind, .. } in job.running_roles() {
            if *kind != RoleKind::Prefill && !tuning.is_empty() {
                of_role.add(job, Some(*kind), format!("{} {{ {tuning} }}", kind.name()));
            } else if *kind == RoleKind::Prefill && baseline.engine.prefill_drafts(*method) {
                of_role.add(job, Some(*kind), format!("prefill.{speculative}"));
            }
        }
        of_job.add(job, None, speculative);
        if baseline.lacks_chat_template() {
            of_role.add(job, None, format!("srt.{} = true", job.get(key::USE_CHAT_TEMPLATE).path().join(".")));
        }
    }
    [of_job.statements(baselines), of_role.statements(baselines)].concat()
}

/// The statements for what should have followed and did not. `draft` is the file with the [`requested`] ones.
pub(super) fn corrections(baselines: &[Baseline], draft: &Matrix, request: &Request) -> Vec<String> {
    let mut needed = Needed::default();
    for baseline in baselines {
        let job = baseline.job;
        for role in job.running_roles() {
            let Some(twin) = draft.twin_of(job).and_then(|twin| twin.role(role.kind)) else { continue };
            let mut assign = |section: &str, path: &[Text], value: String| {
                let path = Vec::from_iter(path.iter().map(|key| spell::key(key))).join(".");
                needed.add(job, Some(role.kind), format!("{}.{section}.{path} = {value}", role.kind.name()));
            };
            for (section, entry) in dropped(baseline, role, twin) {
                assign(section, std::slice::from_ref(&entry.key), literal(&entry.node));
            }
            let mut adjustments = baseline.adjustments(role, request).unwrap_or_default();
            if request.tuning.batch_divisor.is_some() {
                hold_others(role, &mut adjustments);
            }
            for adjustment in adjustments {
                if let Some(value) = correction(&adjustment, baseline, [role, twin], request) {
                    assign("flags", &adjustment.flag, value);
                }
            }
        }
    }
    needed.statements(baselines)
}

/// The flags and variables of the baseline that `speculative` has unset, since it stands for them too.
fn dropped<'r>(baseline: &Baseline, old: &'r Role, twin: &Role) -> Vec<(&'static str, &'r Entry)> {
    let engine = baseline.engine;
    let is_gone = |entry: &&Entry| {
        let slot = engine.slot(&entry.key).name;
        engine.speculative_slots().iter().any(|path| engine.slot(path[0]).name == slot)
            && !twin.flags.iter().any(|other| engine.slot(&other.key).name == slot)
    };
    let is_unset = |entry: &&Entry| {
        engine.speculative_variables().contains(&entry.key.as_str()) && twin.env.get(&entry.key).is_none()
    };
    let flags = old.flags.iter().filter(is_gone).map(|entry| ("flags", entry));
    flags.chain(old.env.iter().filter(is_unset).map(|entry| ("env", entry))).collect()
}

/// Keeps every other size at its value, since a formula may tie it to the cap although only the cap is to be divided.
fn hold_others(role: &Role, adjustments: &mut Vec<Adjustment>) {
    role.flags.walk(&[], &mut |path, entry| {
        let is_size = |node: &Node| node.as_int().is_some();
        let flag: Vec<Text> = path.iter().copied().map(Text::from).collect();
        let holds_sizes = entry.node.as_list().map_or(is_size(&entry.node), |items| items.iter().all(is_size));
        if holds_sizes && adjustments.iter().all(|it| it.flag != flag) {
            adjustments.push(Adjustment { flag, value: entry.node.value.clone(), reason: Reason::Fixed, note: None });
        }
    });
}

/// The expression that gives a flag its adjusted value, unless the recipe has seen to that.
fn correction(adjustment: &Adjustment, baseline: &Baseline, roles: [&Role; 2], request: &Request) -> Option<String> {
    let [old, new] = roles.map(|role| flag_value(baseline.engine, role, &adjustment.flag));
    if new.as_ref() == Some(&adjustment.value) || matches!(adjustment.reason, Reason::Batch | Reason::Memory) {
        return None;
    }
    let divisor = request.tuning.batch_divisor.unwrap_or(1);
    let [old_size, new_size] = [&old, &new].map(|value| value.as_ref().and_then(Value::as_int));
    let meant_size = adjustment.value.as_int();
    // A size that has grown, or a flag that is gone, follows speculation by a statement of the recipe's own.
    if old_size.is_some() && new_size > old_size && new_size >= meant_size || old.is_some() && new.is_none() {
        return None;
    }
    Some(match adjustment.reason {
        Reason::Divided if old == new => divided(divisor),
        Reason::TokensOfBatch => format!("batch * {}", baseline.speculative.tokens + 1),
        // One formula serves all points, where a number would need a condition for each.
        _ if baseline.job.id.conc.is_some() && new_size.is_some_and(|it| it.checked_mul(divisor) == meant_size) => {
            format!("super * {divisor}")
        }
        Reason::Divided if baseline.job.id.conc.is_some() => return None,
        _ => literal(&adjustment.value),
    })
}

/// The inherited value divided, and never 0.
fn divided(divisor: i64) -> String {
    format!("max(1, super / {divisor})")
}

fn literal(value: &Value) -> String {
    match value {
        Value::Str(text) => spell::string(text),
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(|item| literal(item))).join(", ")),
        other => other.to_text().into(),
    }
}

/// A condition that holds for `some` of `all` jobs: whole bands by their names, and single jobs by their numbers.
fn condition(some: &[&Job], all: &[&Job]) -> String {
    let has_many_recipes = all.iter().any(|job| job.id.recipe != all[0].id.recipe);
    let in_band_of = |jobs: &[&Job], job: &Job| jobs.iter().filter(|it| label(it) == label(job)).count();
    let mut whole_bands = IndexSet::new();
    let mut alternatives = IndexSet::new();
    for job in some {
        let (band, is_whole) =
            (spell::string(job.id.band.as_deref().unwrap_or_default()), in_band_of(some, job) == in_band_of(all, job));
        if is_whole && !has_many_recipes {
            whole_bands.insert(band);
            continue;
        }
        let mut tests =
            Vec::from_iter(has_many_recipes.then(|| format!("recipe == {}", spell::string(&job.id.recipe))));
        tests.extend(job.id.band.is_some().then(|| format!("band == {band}")));
        if !is_whole {
            let lengths = |job: &Job| [job.isl(), job.osl()].map(|node| node.and_then(|it| it.as_int()));
            for (at, name) in ["isl", "osl"].into_iter().enumerate() {
                let varies =
                    all.iter().any(|other| label(other) == label(job) && lengths(other)[at] != lengths(job)[at]);
                tests.extend(varies.then(|| match lengths(job)[at] {
                    Some(length) => format!("has({name}) and {name} == {length}"),
                    None => format!("not has({name})"),
                }));
            }
            tests.extend(job.id.conc.map(|conc| format!("conc == {conc}")));
        }
        alternatives.insert(tests.join(" and "));
    }
    let bands = match Vec::from_iter(whole_bands).as_slice() {
        [] => None,
        [only] => Some(format!("band == {only}")),
        many => Some(format!("band in [{}]", many.join(", "))),
    };
    Vec::from_iter(bands.into_iter().chain(alternatives)).join(" or ")
}
