//! Two bands that a harness script cannot tell apart. The check runs as the script is written.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

macro_rules! recipe {
    ($large:literal) => {
        (
            "dsr1.recipe",
            concat!(
                r#"model dsr1 : deepseek-r1 { repo = "deepseek-ai/DeepSeek-R1-0528"; precision = fp8 }

recipe dsr1-fp8-b200-sglang {
  model = dsr1; hardware = b200; engine = sglang; image = "lmsysorg/sglang:v0.5.12"
  topology = agg; parallel = tp(8); workload = 8k1k; srt-version = "1"
  inferencex { runner = "b200"; model-prefix = "dsr1" }
  band small { conc = 4..32; memory = 0.8 }
  band large { conc = "#,
                $large,
                "; memory = 0.9 }\n}\n"
            ),
        )
    };
}

pub(super) const RULE: Rule = Rule {
    id: RuleId::AmbiguousPoint,
    checks: &[],
    summary: "a point that two bands of one InferenceX harness script would both take",
    why: "All keys with the same model prefix, precision, GPU, framework and speculation share one script, and it \
          learns which row it runs only from variables such as `CONC`, `TP` and `ISL`. If two bands fit a listed \
          point, the script refuses it on the cluster. So this is an error.",
    bad: &[recipe!("32..128")],
    good: &[recipe!("64..128")],
};
