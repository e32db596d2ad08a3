//! A recipe that runs another image than its master names.

use super::Pair;
use super::examples::{MULTI_NODE_MASTER, RECIPE};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ContainerImageMismatch,
    checks: &[],
    summary: "a recipe whose `model.container` is not its master's `image`",
    why: "The job runs the recipe's image, and its results are filed under the master's. A container without a `/` or \
          a `:`, such as `dynamo-sglang`, is taken for a launcher's alias of the master's image. `nvcr.io#` and \
          `nvcr.io/` are the same. It is a warning, since the job does run.",
    bad: &[multi_node_master!("v0.5.11", "[4, 8]", "1"), RECIPE],
    good: &[MULTI_NODE_MASTER],
};

pub(super) fn check(Pair { row, reference, job }: Pair, diagnostics: &mut Vec<Diagnostic>) {
    let (Some(image), Some(stated)) = (row.key.fields.text("image"), job.container()) else { return };
    let Some(container) = stated.as_str().filter(|container| container.contains(['/', ':'])) else { return };
    let plain = |name: &str| name.replace('#', "/").trim_start_matches("docker.io/").to_owned();
    if container != image && plain(container) != plain(image) {
        let message = format!("results are filed under `{image}`, but the recipe runs `{container}`");
        let diagnostic = RULE.id.warning(row.key.fields.span_of("image"), message).subject(container);
        diagnostics.push(
            diagnostic
                .related(reference.span, "this row runs the recipe")
                .related(stated.span, "the recipe's image is here")
                .help("name one image in both; `recipec bump` changes them together"),
        );
    }
}
