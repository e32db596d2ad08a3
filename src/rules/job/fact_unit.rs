//! A size that source states of a model or of hardware is in the unit that its field counts.

use std::ops::Range;

use super::{Check, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::srt::Common;

macro_rules! with_memory {
    ($memory:literal) => {
        &[(
            "a.recipe",
            concat!(
                "model tiny { repo = \"example/tiny\"; precision = fp8 }\n",
                "hardware next-gpu { gpus-per-node = 4; memory = ",
                $memory,
                " }\nrecipe a { model = tiny; hardware = next-gpu; engine = vllm; image = \"my-image\"; topology = agg }\n"
            ),
        )]
    };
}

pub(super) const RULE: Rule = Rule {
    id: RuleId::FactUnit,
    checks: &[Check::Common(check)],
    summary: "A size of a model or of hardware that is written in the wrong unit",
    why: "`memory` counts bytes, `dram-mib` MiB, `params` single parameters and `max-context` tokens. With a number in \
          another unit, every rule and estimate that reads it is wrong by a factor of a thousand or more. This is a \
          warning, but a GPU of a few bytes is an error where the model's weights are known.",
    bad: with_memory!("288"),
    good: with_memory!("288 * gib"),
};

struct Unit {
    field: &'static str,
    counts: &'static str,
    /// No real size lies outside this.
    plausible: Range<i64>,
    /// The smaller and larger units that people write, each with the expression that converts it.
    others: &'static [(Range<i64>, &'static str)],
}

const BILLIONS: &[(Range<i64>, &str)] = &[(1..10_000, "* 1000000000")];

const GIB_OR_MIB: &[(Range<i64>, &str)] = &[(1..4096, "* gib"), (4096..1 << 22, "* gib / 1024")];

const OF_HARDWARE: [Unit; 3] = [
    Unit { field: "memory", counts: "bytes", plausible: 1 << 30..1 << 45, others: GIB_OR_MIB },
    Unit { field: "usable-memory", counts: "bytes", plausible: 1 << 30..1 << 45, others: GIB_OR_MIB },
    Unit {
        field: "dram-mib",
        counts: "MiB",
        plausible: 1 << 14..1 << 27,
        others: &[(1..1 << 14, "* 1024"), (1 << 27..1 << 34, "/ 1024"), (1 << 34..i64::MAX, "/ 1048576")],
    },
];

const OF_MODEL: [Unit; 3] = [
    Unit { field: "params", counts: "single parameters", plausible: 100_000..1 << 50, others: BILLIONS },
    Unit { field: "attention-params", counts: "single parameters", plausible: 10_000..1 << 50, others: BILLIONS },
    Unit { field: "max-context", counts: "tokens", plausible: 512..i64::MAX, others: &[(1..512, "* 1024")] },
];

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    let of_hardware = job.hardware.iter().flat_map(|it| OF_HARDWARE.iter().map(|unit| (unit, &it.stated)));
    let of_model = job.model.iter().flat_map(|it| OF_MODEL.iter().map(|unit| (unit, &it.stated)));
    for (Unit { field, counts, plausible, others }, stated) in of_hardware.chain(of_model) {
        let Some((node, size)) = stated.get(field).and_then(|node| Some((node, node.as_int()?))) else { continue };
        if size == 0 || plausible.contains(&size) {
            continue;
        }
        let amount = if size < plausible.start { "few" } else { "many" };
        let has_weights = job.model.as_ref().is_some_and(|model| model.get("params").is_some());
        let holds_nothing = *counts == "bytes" && size < plausible.start && has_weights;
        let finding = RULE.id.finding(
            error_if(holds_nothing),
            node.span,
            format!("`{field}` counts {counts}, and {size} is far too {amount}"),
        );
        found.push(match others.iter().find(|(sizes, _)| sizes.contains(&size)) {
            Some((_, factor)) => finding.help(format!("write `{size} {factor}`")),
            None => finding,
        });
    }
}
