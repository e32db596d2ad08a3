//! A file that was named on the command line is no recipe.

use super::Rule;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{FileId, Span};

pub(super) const RULE: Rule = Rule {
    id: RuleId::NotARecipe,
    checks: &[],
    summary: "A file named on the command line that is not an srt-slurm recipe",
    why: "A check of the wrong file would otherwise pass and prove nothing. In a folder, other YAML is passed over and \
          counted in the summary. `--only-recipes` does the same for named files.",
    bad: &[("job.yaml", "services:\n  web: {image: nginx}\n")],
    good: &[(
        "job.yaml",
        "name: demo\nmodel: {path: my-model, container: my-image, precision: fp8}\n\
         resources: {gpu_type: b200, gpus_per_node: 1, agg_nodes: 1, agg_workers: 1}\n",
    )],
};

pub(crate) fn finding(file: FileId) -> Diagnostic {
    RULE.id
        .error(Span::new(file, 0..0), "this file is not an srt-slurm recipe")
        .help("a recipe has `name`, `model` and `resources`, at the top or under `base`")
}

pub(crate) fn script(file: FileId) -> Diagnostic {
    RULE.id
        .error(Span::new(file, 0..0), "this is a shell script, and recipec reads none")
        .help("give it srt-slurm YAML, `.recipe` files or an InferenceX tree")
}
