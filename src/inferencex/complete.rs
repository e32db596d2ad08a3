//! Completes a recipe from its row, as InferenceX's launcher does.

use std::path::Path;

use super::fragment::{CONC, has_telemetry};
use super::layout::{self, SHARED_BLOCKS};
use super::master::{Block, Row, Scenario};
use super::runners::srt_settings;
use super::tree::Tree;
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node};
use crate::catalog::{Hardware, Model, Release};
use crate::engine::{self, Origin, RoleKind};
use crate::srt::deployment::{integer, key};
use crate::srt::{self, Deployment, Role};

/// One start of a row's recipe.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub(super) tree: &'a Tree,
    pub(super) row: Row<'a>,
    /// `None` for a job that runs all points of its row.
    pub(super) conc: Option<i64>,
    pub(super) is_eval: bool,
}

impl Launch<'_> {
    pub(super) fn points(self) -> Vec<i64> {
        self.conc.map_or_else(|| self.row.concurrencies(), |conc| vec![conc])
    }

    pub(super) fn complete(self, variant: &Deployment) -> Deployment {
        let mut job = variant.clone();
        if let Some(target) = self.tree.target.filter(|target| target.schema == job.target.schema) {
            job.target = target;
        }
        if !self.tree.names_recipes_in_rows {
            self.resolve_aliases(&mut job);
            self.add_site_facts(&mut job);
            return job;
        }
        job.origin = Origin::Completed;
        self.add_shared_blocks(&mut job.fields);
        self.add_model(&mut job.fields);
        self.add_workload(&mut job.fields);
        self.add_node(&mut job);
        for role in &mut job.roles {
            self.add_counts(role);
        }
        srt::recognize(&mut job);
        if let Some(hardware) = self.row.hardware() {
            // The recipe's `gpu_type` is only a label: the runner decides where the job runs.
            if job.hardware.as_ref().is_none_or(|stated| stated.name != hardware.name) {
                job.hardware = Some(hardware);
            }
        }
        self.add_site_facts(&mut job);
        job
    }

    /// The site knows a model by the master's name for it too, and hardware by the runner's.
    fn add_site_facts(self, job: &mut Deployment) {
        let (site, entry) = (&self.tree.site_facts, self.row.key.fields);
        if site.is_empty() {
            return;
        }
        let model = entry.text("model").map(|name| Node::derived(name, entry.span_of("model")));
        let of_runner = self.row.hardware();
        srt::recognize_site(job, site, model.as_ref());
        let (runner, span) = (entry.text("runner").unwrap_or_default(), entry.span_of("runner"));
        if let Some(named) = site.hardware(runner, span).or_else(|| site.hardware(layout::fleet(runner), span)) {
            job.hardware = Some(named);
        } else if let Some(known) = of_runner
            .filter(|known| job.hardware.as_ref().is_none_or(|it| it.name != known.name || it.stated.is_empty()))
        {
            job.hardware = site.hardware(&known.name, known.span).or(job.hardware.take());
        }
    }

    /// A launcher of an older tree maps a recipe's short names to the master's model and image.
    fn resolve_aliases(self, job: &mut Deployment) {
        let entry = self.row.key.fields;
        if let (None, Some(model)) = (&job.model, entry.text("model")) {
            job.model = Model::recognize(model, entry.span_of("model"));
        }
        let is_alias = job.get(key::CONTAINER).text().is_some_and(|container| !container.contains(['/', ':']));
        if let (Release::Unknown, true, Some(kind), Some(image)) =
            (job.release, is_alias, job.engine, entry.text("image"))
        {
            job.release = engine::of(kind).release_of(image, entry.span_of("image"));
        }
    }

    fn measures_power(self) -> bool {
        self.row.key.is_multinode() && self.row.fields.is_on("power") && !self.is_eval
    }

    fn add_shared_blocks(self, fields: &mut Map) {
        let block = |name: &str| self.tree.document(Path::new(SHARED_BLOCKS).join(name))?.root.as_map();
        let of_scenario = match self.row.scenario {
            Scenario::Fixed if self.row.key.is_multinode() => "fixed-sequence-multi.yaml",
            Scenario::Fixed => "fixed-sequence-single.yaml",
            Scenario::Agentic => "agentic.yaml",
            Scenario::Video => "video.yaml",
        };
        if let Some(shared) = block(of_scenario) {
            lay_under(fields, shared);
        }
        // Every such block says this much, so a tree without them is still checked.
        let span = self.row.workload.span;
        set_default(fields, &["benchmark", "type"], Node::derived("custom", span));
        if self.row.scenario == Scenario::Video {
            set_default(fields, &["frontend", "type"], Node::derived("none", span));
        }
        if self.measures_power()
            && let Some(shared) = block("telemetry-dcgm.yaml")
        {
            lay_under(fields, shared);
            let mut clusters = self.tree.clusters(self.row).into_iter();
            if let Some(port) = clusters.find_map(|(_, record)| copy(srt_settings(record)?, "power-exporter-port")) {
                fields.set_at(&["telemetry", "dcgm_exporter", "port"], port);
            }
        }
    }

    fn add_model(self, fields: &mut Map) {
        let entry = self.row.key.fields;
        let text = |name, change: fn(&str) -> String| {
            Some(Node::derived(change(entry.text(name)?).as_str(), entry.span_of(name)))
        };
        let values = [
            (&["model", "path"][..], text("model", |model| format!("hf:{model}"))),
            (&["model", "container"], text("image", str::to_owned)),
            (&["model", "precision"], text("precision", str::to_owned)),
            (&["identity", "model", "repo"], text("model", str::to_owned)),
            (&["identity", "container", "image"], text("image", |image| image.replacen('#', "/", 1))),
        ];
        for (path, node) in values {
            // The launcher fills in a part of `identity` only if the fragment has it.
            let is_wanted = path[0] == "model" || fields.get_at(&path[..2]).is_some_and(|it| it.as_map().is_some());
            if let (true, Some(node)) = (is_wanted, node) {
                fields.set_at(path, node);
            }
        }
    }

    fn add_workload(self, fields: &mut Map) {
        let Row { workload, .. } = self.row;
        let text = |number: i64, span: Span| Node::derived(number.to_string().as_str(), span);
        for (name, variable) in [("isl", "ISL"), ("osl", "OSL")] {
            if let Some(length) = workload.number(name) {
                fields.set_at(&["benchmark", "env", variable], text(length, workload.span_of(name)));
            }
        }
        let mut points = self.points();
        // A repeated or unusable concurrency is a fault of the master, and is reported as that.
        let mut seen = foldhash::HashSet::default();
        points.retain(|conc| *conc > 0 && seen.insert(*conc));
        if points.is_empty() {
            return;
        }
        let span = self.row.concurrencies_span();
        if let Some(conc) = self.conc {
            fields.set_at(&CONC, text(conc, self.place_of(conc)));
        } else {
            let list = points.iter().map(i64::to_string).collect::<Vec<_>>().join(" ");
            fields.set_at(&["benchmark", "env", "CONC_LIST"], Node::derived(list.as_str(), span));
        }
        if has_telemetry(fields) {
            let items: Vec<Node> = points.iter().map(|conc| Node::derived(*conc, self.place_of(*conc))).collect();
            fields.set_at(&["benchmark", "concurrencies"], Node::derived(items, span));
        }
    }

    fn place_of(self, conc: i64) -> Span {
        let listed = self.row.fields.items("conc-list").iter().find(|item| integer(item) == Some(conc));
        listed.map_or(self.row.concurrencies_span(), |item| item.span)
    }

    /// What the cluster's own settings give a recipe that says nothing of its nodes.
    fn add_node(self, job: &mut Deployment) {
        let (row, runner) = (self.row, self.row.key.fields.span_of("runner"));
        let hardware = row.hardware();
        if let Some(hardware) = &hardware {
            set_default(&mut job.fields, &["resources", "gpu_type"], Node::derived(hardware.name.as_str(), runner));
        }
        let of_catalog = || Some((hardware?.get("gpus-per-node")?.as_int()?, runner));
        let mut size = self.tree.gpus_per_node(row).or_else(of_catalog);
        // A video job asks for just its row's GPUs. More than a node has are a fault of the master.
        if row.scenario == Scenario::Video && size.is_none_or(|(gpus, _)| row.fields.gpus() < gpus) {
            size = Some((row.fields.gpus(), row.fields.span_of("gpus")));
        }
        if let Some((gpus, span)) = size {
            set_default(&mut job.fields, &["resources", "gpus_per_node"], Node::derived(gpus, span));
        }
    }

    fn add_counts(self, role: &mut Role) {
        let pool = match role.kind {
            RoleKind::Agg if !self.row.key.is_multinode() => Some(self.row.fields),
            RoleKind::Agg => self.row.fields.block("worker"),
            kind => self.row.fields.block(kind.name()),
        };
        let Some(pool) = pool else { return };
        // From a stated number of workers srtctl works out their size, unless the row says otherwise.
        let row_gives_size = role.workers.is_none() || pool.get("gpus-per-worker").is_some() || self.conc.is_some();
        if role.gpus.is_none() && row_gives_size {
            role.gpus = Some(Entry::new("gpus", Node::derived(pool.gpus(), pool.span_of(pool.gpus_field()))));
        }
        if role.workers.is_none() {
            let workers = pool.number("num-worker").unwrap_or(1);
            role.workers = Some(Entry::new("workers", Node::derived(workers, pool.span_of("num-worker"))));
        }
    }
}

impl Row<'_> {
    /// The GPUs of the runner, if the catalog has them and no pool names others.
    pub(crate) fn hardware(self) -> Option<Hardware> {
        if self.pools().any(|pool| pool.get("hardware").is_some()) {
            return None;
        }
        let entry = self.key.fields;
        Hardware::recognize(layout::gpu(layout::fleet(entry.text("runner")?)), entry.span_of("runner"))
    }
}

fn copy(block: Block, name: &str) -> Option<Node> {
    block.get(name).map(|node| Node::derived(node.value.clone(), node.span))
}

/// Leaves a section alone that is no map, so that its wrong type is still reported.
fn set_default(fields: &mut Map, path: &[&str], node: Node) {
    let is_blocked = (1..path.len()).any(|depth| fields.get_at(&path[..depth]).is_some_and(|it| it.as_map().is_none()));
    if !is_blocked && fields.get_at(path).is_none() {
        fields.set_at(path, node);
    }
}

/// Maps merge, and for anything else the fragment wins.
fn lay_under(fragment: &mut Map, shared: &Map) {
    for entry in shared {
        match fragment.get_mut(&entry.key) {
            Some(own) => {
                if let (Some(own), Some(shared)) = (own.value.as_map_mut(), entry.node.as_map()) {
                    lay_under(own, shared);
                }
            }
            None => {
                let mut entry = entry.clone();
                entry.node.mark_indirect();
                fragment.push(entry);
            }
        }
    }
}
