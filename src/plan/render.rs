//! A plan for people and for programs.

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::Plan;
use super::trial::{Reason, Sizing, Trial, Tried};
use crate::base::source::{printable, printable_json};
use crate::base::wording::counted;
use crate::catalog::Model;
use crate::engine::memory::{GIB, gib, rounded};
use crate::engine::{self, Layout, RoleKind};
use crate::inspect::text::{Table, WIDTH, wrapped};

const HEADINGS: [&str; 9] =
    ["parallel", "GPUs", "nodes", "memory", "weights", "KV cache", "tokens", "requests", "with MTP"];
const NUMBERS: &[usize] = &[1, 2, 3, 4, 5, 6, 7, 8];

impl Plan<'_> {
    /// The trials without MTP that passed, or that did not.
    fn passed(&self) -> impl Iterator<Item = (&Trial, &Sizing)> {
        self.tried.iter().filter(|it| !it.trial.mtp).filter_map(|it| Some((&it.trial, it.outcome.as_ref().ok()?)))
    }

    fn refused(&self) -> impl Iterator<Item = (&Trial, &Reason)> {
        self.tried.iter().filter(|it| !it.trial.mtp).filter_map(|it| Some((&it.trial, it.outcome.as_ref().err()?)))
    }

    fn twin(&self, trial: &Trial) -> Option<&Tried> {
        self.tried
            .iter()
            .find(|it| it.trial.mtp && it.trial.role == trial.role && it.trial.candidate == trial.candidate)
    }

    fn nodes(&self, trial: &Trial) -> i64 {
        (trial.candidate.gpus() - 1) / self.subject.gpus_per_node + 1
    }

    pub(crate) fn has_layouts(&self) -> bool {
        self.passed().next().is_some()
    }

    /// What to say when no layout passes in the roles that are needed.
    pub(crate) fn nothing_fits(&self) -> String {
        let (subject, worker) = (&self.subject, if self.has_layouts() { "an aggregated worker" } else { "a worker" });
        format!("nothing fits as {worker} on up to {} of {}", counted(subject.nodes, "node"), subject.hardware_name)
    }

    pub(crate) fn human(&self) -> String {
        let mut out = self.heading();
        for (role, title) in [(RoleKind::Agg, "an aggregated worker"), (RoleKind::Decode, "a decode worker")] {
            let passed: Vec<_> = self.passed().filter(|(trial, _)| trial.role == role).collect();
            if passed.is_empty() {
                continue;
            }
            let has_mtp = passed.iter().any(|(trial, _)| self.twin(trial).is_some());
            let mut table = Table::new(NUMBERS, WIDTH);
            table.row(HEADINGS.map(|heading| if heading == "with MTP" && !has_mtp { "" } else { heading }));
            passed.into_iter().for_each(|(trial, sizing)| table.row(self.cells(trial, sizing)));
            out += &format!("\n{title}\n");
            table.write(2, &mut out);
        }
        self.write_refusals(&mut out);
        if self.has_layouts() {
            let legend = format!(
                "These are estimates: GiB on one GPU, the tokens of one rank, and the requests of {} tokens in one \
                 worker. They do not predict speed, or running out of memory under load.",
                self.subject.length
            );
            out += &format!("\n{}\n", wrapped(legend.split(' '), 0));
        }
        for note in self.passed().flat_map(|(_, sizing)| &sizing.notes).collect::<IndexSet<_>>() {
            out += &format!("note: {}\n", wrapped(note.split(' '), 6));
        }
        out
    }

    fn heading(&self) -> String {
        let (subject, model) = (&self.subject, &self.subject.model);
        let text = |field: &str| model.get(field).map(|node| node.to_text().to_string());
        let about = [
            model.count("params").map(|params| format!("{:.1}B parameters", params as f64 / 1e9)),
            model.checkpoint.as_ref().map(|it| format!("{:.0} GiB in {}", it.bytes() / GIB, it.storage.format.name())),
            text("attention").map(|kind| format!("{} attention", kind.replace('_', " "))),
            model.count("routed-experts").filter(|experts| *experts > 0).map(|experts| format!("{experts} experts")),
        ];
        let name = text("repo").unwrap_or_else(|| subject.model_name.clone());
        let mut lines = vec![format!("{name}: {}", about.into_iter().flatten().collect::<Vec<_>>().join(", "))];
        lines.push(format!(
            "{}: up to {} of {}, each with {:.1} GiB",
            subject.hardware_name,
            counted(subject.nodes, "node"),
            counted(subject.gpus_per_node, "GPU"),
            subject.hardware.usable_memory().unwrap_or_default() / GIB
        ));
        lines.push(format!("{}: {}, {}", engine::of(subject.serving.engine).title(), subject.image, subject.workload));
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    fn cells(&self, trial: &Trial, Sizing { fit, .. }: &Sizing) -> [String; HEADINGS.len()] {
        let known = |figure: Option<String>| figure.unwrap_or_else(|| "?".into());
        let requests = |requests: Option<i64>| known(requests.map(|requests| requests.to_string()));
        let with_mtp = self.twin(trial).map(|twin| match &twin.outcome {
            Ok(sizing) if twin.trial.fraction == trial.fraction => requests(sizing.fit.requests),
            Ok(sizing) => format!("{} at {}", requests(sizing.fit.requests), twin.trial.fraction),
            Err(_) => "-".into(),
        });
        [
            trial.candidate.to_string(),
            trial.candidate.gpus().to_string(),
            self.nodes(trial).to_string(),
            format!("{:.2}", trial.fraction),
            known(fit.weights_bytes.map(gib)),
            known(fit.kv_bytes.map(gib)),
            known(fit.kv_tokens.map(rounded)),
            requests(fit.requests),
            with_mtp.unwrap_or_default(),
        ]
    }

    /// One line for each layout and reason. It names the role only if the other role fares differently.
    fn write_refusals(&self, out: &mut String) {
        let mut roles: IndexMap<(String, Option<_>), (&Reason, Vec<RoleKind>)> = IndexMap::new();
        for (trial, reason) in self.refused() {
            roles.entry((trial.candidate.to_string(), reason.rule)).or_insert((reason, Vec::new())).1.push(trial.role);
        }
        let mut lines: Vec<(String, &Reason)> = Vec::new();
        for ((layout, _), (reason, roles)) in &roles {
            let is_tried =
                |role| self.tried.iter().any(|it| it.trial.role == role && it.trial.candidate.to_string() == *layout);
            let is_partial = roles.len() == 1 && is_tried(RoleKind::Decode);
            let role = if is_partial { format!(" as {}", roles[0].name()) } else { String::new() };
            lines.push((format!("{layout}{role}"), reason));
        }
        let twins = self.passed().filter_map(|(trial, _)| Some((trial, self.twin(trial)?.outcome.as_ref().err()?)));
        let twins: Vec<_> = twins.collect();
        match twins.first() {
            Some((_, first)) if twins.len() > 1 && twins.iter().all(|(_, reason)| reason == first) => {
                lines.push(("MTP, at each `-`".into(), first));
            }
            _ => lines.extend(twins.iter().map(|(trial, why)| (format!("{} with MTP", trial.candidate), *why))),
        }
        let Some(width) = lines.iter().map(|(layout, _)| layout.len()).max() else { return };
        *out += "\nrefused\n";
        out.extend(lines.iter().map(|(layout, why)| printable(&format!("  {layout:width$}  {why}")) + "\n"));
    }

    pub(crate) fn json(&self) -> String {
        let subject = &self.subject;
        let facts = Model::FIELDS.iter().filter(|field| !["aliases", "config"].contains(&field.name)).map(|field| {
            (
                field.name.replace('-', "_"),
                subject.model.get(field.name).map(|node| node.to_serde()).unwrap_or_default(),
            )
        });
        let mut model = serde_json::Map::from_iter([("name".to_owned(), json!(subject.model_name))]);
        model.extend(facts);
        let layout = |(trial, sizing): (&Trial, &Sizing)| {
            let Layout { tp, ep, dp, pp, dcp, pcp, dp_attention, .. } = sizing.layout;
            let mtp = self.twin(trial).and_then(|twin| {
                Some(json!({"fraction": twin.trial.fraction, "memory": twin.outcome.as_ref().ok()?.fit.to_json()}))
            });
            json!({
                "name": trial.candidate.to_string(),
                "role": trial.role.name(),
                "parallel": {
                    "tp": tp, "ep": ep, "dp": dp, "pp": pp, "dcp": dcp, "pcp": pcp, "dp_attention": dp_attention,
                },
                "gpus": trial.candidate.gpus(),
                "nodes": self.nodes(trial),
                "fraction": trial.fraction,
                "batch": trial.batch,
                "memory": sizing.fit.to_json(),
                "mtp": mtp,
                "notes": sizing.notes,
            })
        };
        let refusal = |(trial, Reason { rule, message }): (&Trial, &Reason)| {
            let rule = rule.map(|rule| rule.name());
            json!({"name": trial.candidate.to_string(), "role": trial.role.name(), "rule": rule, "reason": message})
        };
        printable_json(&json!({
            "model": model,
            "hardware": subject.hardware_name,
            "engine": subject.serving.engine.name(),
            "image": subject.image,
            "workload": subject.workload.to_string(),
            "request_tokens": subject.length,
            "layouts": self.passed().map(layout).collect::<Vec<_>>(),
            "refused": self.refused().map(refusal).collect::<Vec<_>>(),
        }))
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)?;
        self.rule.map_or(Ok(()), |rule| write!(f, " [{rule}]"))
    }
}

/// The built-in models, each with its size and its checkpoints.
pub(crate) fn model_list(as_json: bool) -> String {
    let models = Model::names().map(|name| {
        let checkpoints = Model::checkpoints(name);
        let repos: Vec<&str> = checkpoints.iter().filter_map(|checkpoint| checkpoint.repo).collect();
        (name, checkpoints[0].shape.params.sum(), repos)
    });
    if as_json {
        let model = |(name, params, repos): (&str, f64, Vec<&str>)| {
            let params = params as i64;
            json!({"name": name, "params": params, "checkpoints": repos})
        };
        return printable_json(&json!({"models": models.map(model).collect::<Vec<_>>()}));
    }
    let (mut table, mut out) = (Table::new(&[1], WIDTH), String::new());
    table.row(["model", "parameters", "checkpoints, the official one first"]);
    models.for_each(|(name, params, repos)| table.row([name, &format!("{:.1}B", params / 1e9), &repos.join(" ")]));
    table.write(0, &mut out);
    out
}
