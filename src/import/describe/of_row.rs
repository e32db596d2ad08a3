//! The workload and the frontend of a job that a master row runs.

use super::{Describer, implied_fields, role};
use crate::base::value::Value;
use crate::catalog::EngineKind;
use crate::engine::RoleKind;
use crate::import::setting::{Action, Setting};
use crate::inferencex::fragment::has_telemetry;
use crate::srt::deployment::key;
use crate::srt::{Role, Workload};

/// What the master says of a job. It wins over the recipe, whose own values then stay plain fields.
#[derive(Clone, Copy)]
pub(in crate::import) struct RowFacts<'a> {
    pub(in crate::import) repo: &'a str,
    pub(in crate::import) image: &'a str,
    pub(in crate::import) workload: Workload,
    pub(in crate::import) points: &'a [i64],
    /// The launcher adds the benchmark, so the recipe has none of what the workload implies.
    pub(in crate::import) is_fragment: bool,
}

impl Describer<'_> {
    /// Sets `workload`, takes the fields that source implies, and unsets those of them that the job lacks.
    pub(super) fn benchmark_of_row(&mut self, row: RowFacts) {
        let deployment = self.deployment;
        let is_one_server = |role: &Role| role.worker_count() == 1 && role.node_count() == Some(1);
        let serves_directly =
            !deployment.is_disaggregated() && deployment.role(RoleKind::Agg).is_some_and(is_one_server);
        let engine = deployment.engine.unwrap_or(EngineKind::Mocker);
        let mut implied = Vec::new();
        let fields = implied_fields(engine, row.workload, serves_directly.then_some(deployment.target.schema));
        role::flatten(&fields, &mut Vec::new(), &mut implied);
        implied.retain(|leaf| leaf.path[0] == "frontend" || leaf.path[0] == "benchmark" && !row.is_fragment);

        let mut taken = Vec::new();
        for leaf in implied {
            let stated = self.fields.get_at(&leaf.path).map(|node| match leaf.path == self.path(key::FRONTEND_TYPE) {
                true => Value::from(deployment.frontend()),
                false => node.value.clone(),
            });
            match stated {
                Some(value) if value == leaf.value => taken.extend(self.fields.remove_at(&leaf.path)),
                Some(_) => {}
                None => self.unset_field(&leaf.path),
            }
        }
        let lists_points = row.workload != Workload::Agentic || has_telemetry(&deployment.fields);
        if lists_points && !row.is_fragment && !row.points.is_empty() {
            match deployment.concurrencies() {
                Some((_, Some(own))) if own == row.points => taken.extend(self.take(deployment.concurrencies_key())),
                Some(_) => {}
                None => self.unset_field(&self.path(deployment.concurrencies_key())),
            }
        }
        let workload = match row.workload {
            Workload::Fixed { isl, osl } if isl % 1024 != 0 || osl % 1024 != 0 => format!("fixed({isl}, {osl})"),
            workload => workload.to_string(),
        };
        self.set(None, &["workload"], workload, &taken);
    }

    fn unset_field(&mut self, path: &[impl AsRef<str>]) {
        let path: Vec<&str> = ["srt"].into_iter().chain(path.iter().map(AsRef::as_ref)).collect();
        self.settings.push(Setting::new(None, &path, Action::Unset));
    }

    /// Whether `client.env` can stand for a field.
    pub(super) fn is_client_variable(&self, leaf: &role::Leaf) -> bool {
        let reaches_yaml = |row: RowFacts| row.is_fragment || row.workload == Workload::Agentic;
        self.context.row.is_some_and(reaches_yaml)
            && !self.context.is_plain
            && leaf.value.as_str().is_some()
            && matches!(leaf.path.as_slice(), [_, benchmark, env, _] if benchmark == "benchmark" && env == "env")
    }
}
