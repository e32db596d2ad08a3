//! One job that the source of a master key must give.

use std::path::PathBuf;

use crate::base::source::{FileId, Span};
use crate::base::value::{Entry, Node, Text};
use crate::engine;
use crate::import::setting::Setting;
use crate::inferencex::fragment::client_variable;
use crate::inferencex::master::Row;
use crate::inferencex::{RowJob, Tree};
use crate::srt::deployment::integer;
use crate::srt::{self, Deployment, Job, Role, Schema};

/// A multi-node row, one point of a single-node row, or a job of a recipe file that is neither.
pub(super) struct Unit<'a> {
    /// Without a row of its own, one that names its file.
    pub(super) row: Row<'a>,
    pub(super) has_row: bool,
    pub(super) points: Vec<i64>,
    /// The job as its file has it.
    pub(super) variant: &'a Job,
    /// The same with what source states in any case, such as the model.
    pub(super) subject: Deployment,
    /// From the root of the tree.
    pub(super) recipe: PathBuf,
    pub(super) file: FileId,
    /// The file as the row spells it, and whether the row names a variant too.
    pub(super) spelt: &'a str,
    pub(super) is_selected: bool,
    /// Some row names this variant, or another of its zip group.
    pub(super) keeps_place: bool,
    /// What the row's accuracy jobs run instead.
    pub(super) accuracy: Option<Box<Unit<'a>>>,
    pub(super) repairs: Repairs,
}

/// What earlier drafts have shown that a unit needs.
#[derive(Default)]
pub(super) struct Repairs {
    /// It gets no typed flags and no formulas.
    pub(super) is_plain: bool,
    /// Settings for the fields of its row and its scenario that `build` derives otherwise.
    pub(super) labels: Vec<Setting>,
    /// Its flags that typed settings spell otherwise.
    pub(super) spellings: Vec<Text>,
    /// The fields that `build` would add to its recipe.
    pub(super) left_out: Vec<String>,
}

pub(super) fn stated_conc(job: &Deployment) -> Option<i64> {
    integer(client_variable(job, "CONC")?)
}

impl<'a> Unit<'a> {
    /// It is more than one worker on one node.
    pub(super) fn is_spread(&self) -> bool {
        let is_many = |role: &Role| role.worker_count() > 1 || role.node_count() > Some(1);
        self.subject.is_disaggregated() || self.subject.roles.iter().any(is_many)
    }

    pub(super) fn make_plain(&mut self) {
        self.repairs =
            Repairs { is_plain: true, labels: std::mem::take(&mut self.repairs.labels), ..Repairs::default() };
        if let Some(accuracy) = &mut self.accuracy {
            accuracy.make_plain();
        }
    }

    pub(super) fn with_accuracy(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.accuracy.as_deref())
    }

    /// The launcher picks it from a file of variants by the point, so its name is free.
    pub(super) fn is_picked(&self) -> bool {
        !self.is_selected && !self.row.key.is_multinode() && !self.variant.selector().is_empty()
    }

    /// The same, and by its `CONC`, which `build` then writes.
    pub(super) fn is_picked_by_conc(&self) -> bool {
        self.is_picked()
            && !self.keeps_place
            && self.variant.selector() != "base"
            && stated_conc(self.variant).is_some()
    }

    /// What upstream calls the job: the name of its variant, or else of its file.
    pub(super) fn stem(&self) -> &str {
        let variant = self.variant.key().trim_start_matches("zip_").strip_prefix("override_");
        variant.or_else(|| self.recipe.file_stem()?.to_str()).unwrap_or_default()
    }

    pub(super) fn of(job: &RowJob<'a>, tree: &Tree) -> Self {
        let RowJob { row, variant, file, is_eval, .. } = *job;
        let name = match tree.generation {
            Schema::V1 => row.setting(if is_eval { "EVAL_CONFIG_FILE" } else { "CONFIG_FILE" }).map(|(name, _)| name),
            Schema::V2 => row.fields.text(if is_eval { "eval-srt-recipe" } else { "srt-recipe" }),
        };
        let name = name.unwrap_or_default();
        let (spelt, selector) = name.split_once(':').unwrap_or((name, ""));
        Self {
            row,
            has_row: true,
            points: job.job.id.conc.map_or_else(|| row.concurrencies(), |conc| vec![conc]),
            variant,
            subject: subject(variant, &job.job, tree),
            recipe: job.recipe.clone(),
            file,
            spelt,
            is_selected: !selector.is_empty(),
            keeps_place: false,
            accuracy: None,
            repairs: Repairs::default(),
        }
    }

    /// Its file, and its key there.
    pub(super) fn group(&self) -> (FileId, &'a str) {
        (self.file, self.variant.key())
    }

    /// Another variant of the same file, which no row runs.
    pub(super) fn sibling(&self, variant: &'a Job, tree: &Tree) -> Self {
        let conc = stated_conc(variant);
        let mut completed = self.subject.clone();
        completed.roles.clear();
        Self {
            has_row: false,
            points: conc.map_or_else(|| variant.points.clone(), |conc| vec![conc]),
            variant,
            subject: subject(variant, &completed, tree),
            recipe: self.recipe.clone(),
            accuracy: None,
            repairs: Repairs::default(),
            ..*self
        }
    }
}

/// A variant with the model, the node and the counts of a `completed` job, where it has none.
fn subject(variant: &Job, completed: &Deployment, tree: &Tree) -> Deployment {
    let mut subject = variant.deployment.clone();
    if tree.generation == Schema::V2 {
        for path in [
            ["model", "path"],
            ["model", "container"],
            ["model", "precision"],
            ["resources", "gpu_type"],
            ["resources", "gpus_per_node"],
        ] {
            if let (None, Some(node)) = (subject.fields.get_at(&path), completed.fields.get_at(&path)) {
                subject.fields.set_at(&path, Node::derived(node.value.clone(), Span::new(variant.span.file, 0..0)));
            }
        }
        let (engine, span) = (subject.engine, Span::new(variant.span.file, 0..0));
        for role in &mut subject.roles {
            let count = |key, stated: Option<&Entry>, usual: i64| {
                Entry::new(key, Node::derived(stated.and_then(|it| integer(&it.node)).unwrap_or(usual), span))
            };
            let of_row = completed.role(role.kind);
            if role.gpus.is_none() && (role.workers.is_none() || of_row.is_some_and(|it| it.gpus.is_some())) {
                let needed = engine.map_or(1, |kind| engine::of(kind).layout(&role.flags).gpus);
                role.gpus = Some(count("gpus", of_row.and_then(|it| it.gpus.as_ref()), needed));
            }
            role.workers.get_or_insert_with(|| count("workers", of_row.and_then(|it| it.workers.as_ref()), 1));
        }
        subject.origin = engine::Origin::Completed;
        srt::recognize(&mut subject);
    }
    if subject.model.is_none() {
        subject.model.clone_from(&completed.model);
    }
    subject
}
