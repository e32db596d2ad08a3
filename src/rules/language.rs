//! The pages of the rules that the compiler itself reports, as it reads and evaluates source.

use super::Rule;
use crate::base::diagnostic::RuleId;

/// A small recipe with one more line.
macro_rules! recipe {
    ($line:literal) => {
        &[(
            "a.recipe",
            concat!(
                "model dsr1 : deepseek-r1 { path = \"dsr1\"; precision = fp8 }\n\n",
                "recipe small {\n",
                "  model = dsr1; hardware = h200; topology = agg; parallel = tp(8)\n",
                "  engine = sglang; image = \"lmsysorg/sglang:v0.5.17\"\n",
                "  ",
                $line,
                "\n}\n"
            ),
        )]
    };
}

pub(super) const RULES: &[&Rule] = &[
    &Rule {
        id: RuleId::Syntax,
        checks: &[],
        summary: "A `.recipe` file is not written in the language.",
        why: "The statement is left out and the rest of the file is still checked, so one run reports every syntax \
              error.",
        bad: &[("a.recipe", "profile small {\n  batch: 32\n}\n")],
        good: &[("a.recipe", "profile small {\n  batch = 32\n}\n")],
    },
    &Rule {
        id: RuleId::Encoding,
        checks: &[],
        summary: "A file is neither UTF-8 nor UTF-16 with a byte-order mark.",
        why: "Guessing another encoding could change a value without a word. The finding points at the first byte that \
              cannot be read.",
        bad: &[],
        good: &[],
    },
    &Rule {
        id: RuleId::Config,
        checks: &[],
        summary: "`recipec.toml` has a fault, or something tries to silence a rule that cannot be silenced.",
        why: "A misspelt setting would otherwise be ignored. A fault in `recipec.toml` ends the run with exit status \
              2. The rules that leave nothing to check or to write, such as `syntax` and `type`, are always errors.",
        bad: &[("a.recipe", "profile small {\n  allow syntax, \"it is only a draft\"\n}\n")],
        good: &[("a.recipe", "profile small {\n  allow label-mismatch, \"the name counts nodes\"\n}\n")],
    },
    &Rule {
        id: RuleId::ModelConfig,
        checks: &[],
        summary: "A model's `config` cannot be read, or describes an architecture that recipec cannot count.",
        why: "The same key means different things in different architectures, so an unknown one is refused by name and \
              never guessed. Such a model can still be declared with the facts that you know.",
        bad: &[("a.recipe", "model tiny { config = \"tiny.json\"; path = \"/models/tiny\" }\n")],
        good: &[("a.recipe", "model tiny { params = 600000000; path = \"/models/tiny\"; precision = bf16 }\n")],
    },
    &Rule {
        id: RuleId::Limit,
        checks: &[],
        summary: "The input is past one of the limits that make every run end.",
        why: "Each limit is far above real use, so passing one is nearly always a slip. The message names the limit.",
        bad: &[("a.recipe", "let sizes = range(1, 1000000)\n")],
        good: &[("a.recipe", "let sizes = 1..1000000\n")],
    },
    &Rule {
        id: RuleId::Import,
        checks: &[],
        summary: "An imported file cannot be read.",
        why: "The path is relative to the importing file, and includes its ending.",
        bad: &[("a.recipe", "import \"common\"\n"), ("common.recipe", "profile small { batch = 32 }\n")],
        good: &[("a.recipe", "import \"common.recipe\"\n")],
    },
    &Rule {
        id: RuleId::UnknownName,
        checks: &[],
        summary: "A word names no setting, variable, declaration, function or built-in.",
        why: "A bare word is always a name, so text needs quotes. In a profile that no recipe of this run uses it is a \
              warning, since a recipe elsewhere may supply the name with `let`.",
        bad: recipe!("flags.attention-backend = flashinfer"),
        good: recipe!("flags.attention-backend = \"flashinfer\""),
    },
    &Rule {
        id: RuleId::Declaration,
        checks: &[],
        summary: "A statement stands where it has no meaning, or a name is declared twice.",
        why: "Only the per-role settings may stand in a role block, bands and variants do not nest or stand in `when`, \
              and the `srt` block cannot replace what a typed setting decides.",
        bad: recipe!("agg { topology = agg(2) }"),
        good: recipe!("agg { batch = 32 }"),
    },
    &Rule {
        id: RuleId::Cycle,
        checks: &[],
        summary: "A value, a parent or an import needs itself.",
        why: "A name means the setting's final value, so an assignment cannot read its own name. `super` is the value \
              that it replaces. The message shows the way round.",
        bad: recipe!("batch = 64; variant mtp { speculative = mtp(2); batch = batch / 2 }"),
        good: recipe!("batch = 64; variant mtp { speculative = mtp(2); batch = super / 2 }"),
    },
    &Rule {
        id: RuleId::Type,
        checks: &[],
        summary: "A setting, an operator or a function is given a value that it does not take.",
        why: "Nothing is converted silently. This also covers a division by zero and an index outside its list.",
        bad: recipe!("batch = \"32\""),
        good: recipe!("batch = 32"),
    },
    &Rule {
        id: RuleId::UnsetValue,
        checks: &[],
        summary: "An expression reads a value that nothing has set.",
        why: "Engines' defaults change with the release, so recipec fills none in. `has(path)` tests for a value. A \
              setting that all roles share must name a role to read a per-role one, as in `decode.batch`.",
        bad: recipe!("flags.cuda-graph-max-bs-decode = batch"),
        good: recipe!("batch = 32; flags.cuda-graph-max-bs-decode = batch"),
    },
    &Rule {
        id: RuleId::MissingSetting,
        checks: &[],
        summary: "A recipe lacks a setting that every job needs.",
        why: "Those are `model` (with a `precision`, and a `repo` or a `path`), `hardware`, `engine`, `image` and \
              `topology`.",
        bad: recipe!("unset image"),
        good: recipe!("batch = 32"),
    },
    &Rule {
        id: RuleId::UnsupportedSetting,
        checks: &[],
        summary: "A setting asks for what the engine, its release or a shell cannot do.",
        why: "There is no flag to write for it, and leaving it out would run another job than the recipe states.",
        bad: recipe!("engine-version = \"0.5.8\"; batch = 32; speculative = dspark(4, draft = \"example/draft\")"),
        good: recipe!("engine-version = \"0.5.8\"; batch = 32; speculative = mtp(3)"),
    },
    &Rule {
        id: RuleId::Require,
        checks: &[],
        summary: "A `require` of the recipe's own is false at some point, in some role.",
        why: "This is how a team states its own rules. The message is the one that the `require` gives.",
        bad: recipe!("memory = 0.97; require memory <= 0.95, \"leave room for CUDA graphs\""),
        good: recipe!("memory = 0.9; require memory <= 0.95, \"leave room for CUDA graphs\""),
    },
    &Rule {
        id: RuleId::UnusedAssignment,
        checks: &[],
        summary: "An assignment wins in none of its bands, variants, roles or points.",
        why: "The last assignment wins, and a role block gives no priority, so the author probably expects a value \
              that the job does not get. A `let` that nothing reads is often a misspelt one. In a profile, which is \
              there to be overridden, only a line that the same profile always replaces is reported. This is a warning.",
        bad: recipe!("agg.batch = 64; batch = 32"),
        good: recipe!("batch = 32"),
    },
    &Rule {
        id: RuleId::OutputPath,
        checks: &[],
        summary: "Two outputs have one path, or a path leaves its output folder.",
        why: "One job would overwrite the other. Case is ignored, as it is on macOS and Windows. Equal job names are \
              fine.",
        bad: recipe!("file = \"job\"; band low { batch = 8 }; band high { batch = 64 }"),
        good: recipe!("file = \"job-\\(band)\"; band low { batch = 8 }; band high { batch = 64 }"),
    },
    &Rule {
        id: RuleId::StaleOutput,
        checks: &[],
        summary: "`build --check` found a file on disk that is not what its source builds.",
        why: "Either the source changed and was not built, or the generated file was edited. The finding is at the \
              source line behind the difference.",
        bad: &[],
        good: &[],
    },
];
