//! A switch or a null that a sweep turns into text.

use crate::base::diagnostic::RuleId;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::SweptSwitch,
    checks: &[],
    summary: "A switch or a null that a sweep turns into text",
    why: "A sweep puts every value in as text, so a switch becomes `--flag True` or `--flag False`. SGLang and vLLM \
          refuse both, which is an error. A swept null reaches the engine as the word `None`, which is a warning. \
          Override files keep the types of their values.",
    bad: plain!(
        r#"sweep:
  uncached: [true, false]
backend:
  sglang_config:
    aggregated:
      disable-radix-cache: "{uncached}"
"#
    ),
    good: with_base!(
        "zip_override_cache:
  backend:
    sglang_config:
      aggregated:
        disable-radix-cache: [true, false]
"
    ),
};
