//! The fields of `runners.yaml` and of `perf-changelog.yaml`.

use super::{COUNT, Field, Kind, defaulted, filled_list, list, optional, required};
use crate::srt::Schema;

const TEXTS: Kind = filled_list(&Kind::Text);

pub(crate) const RUNNERS: Kind = Kind::Record(&[&[
    required("labels", Kind::MapOf(&TEXTS), "The nodes that carry each label, named FLEET_NUMBER."),
    defaulted("hardware", Kind::MapOf(&NODE), "What a node offers, by label."),
    defaulted("clusters", Kind::MapOf(&Kind::Any), "What each cluster offers, and how jobs start on it.")
        .only(Schema::V2),
]]);

const NODE: Kind = Kind::Record(&[&[
    required("available-cpu-dram-mib", COUNT, "The host memory that a job may use, in MiB."),
    required("gpus-per-node", COUNT, "The GPUs in a node."),
]]);

pub(crate) const CHANGELOG: Kind = list(&Kind::Record(&[
    LOG_ENTRY,
    &[required("pr-link", Kind::Text, "The pull request's URL, with XXX until its number is known.")],
]));

/// The file of one pull request, whose name stands for the link.
pub(crate) const CHANGELOG_FILE: Kind = Kind::Record(&[LOG_ENTRY]);

const LOG_ENTRY: &[Field] = &[
    required("config-keys", TEXTS, "The master keys to run. `*` stands for any text."),
    required("description", TEXTS, "What changed, a sentence in each item."),
    optional(
        "scenario-type",
        filled_list(&Kind::Choice(&["fixed-seq-len", "agentic-coding", "video-generation"])),
        "The scenarios to run, if not all.",
    ),
    defaulted("evals-only", Kind::Bool, "Runs the usual accuracy jobs and no throughput jobs."),
    defaulted("all-evals", Kind::Bool, "Runs an accuracy job for every eligible row, and no throughput jobs."),
    defaulted("no-evals", Kind::Bool, "Runs no accuracy jobs.").only(Schema::V2),
    optional("eval-min-prefill-ep", COUNT, "Leaves out multi-node accuracy jobs with a smaller prefill `ep`."),
    defaulted("append-only", Kind::Bool, "Runs only the points that were added."),
    defaulted("retired", Kind::Bool, "Says that the keys were deleted, and runs nothing.").only(Schema::V2),
    optional("retired-keys", list(&Kind::Text), "The keys that were deleted beside those that run.").only(Schema::V2),
];
