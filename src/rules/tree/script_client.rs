//! A hand-written script's call of the benchmark client.

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{SourceFile, Span};
use crate::inferencex::master::{Row, Scenario};
use crate::rules::Rule;

const PATH: &str = "benchmarks/single_node/fixed_seq_len/dsr1_fp8_b200_mtp.sh";

pub(super) const RULE: Rule = Rule {
    id: RuleId::ScriptClient,
    checks: &[],
    summary: "a harness script whose benchmark client has a stray word, or no chat template under speculation",
    why: "`run_benchmark_serving` gives up on a word that is no option, after the model has loaded, and the script \
          still exits with 0: that is an error. Without `--use-chat-template` or `--dsv4`, a draft model sees prompts \
          unlike those it was trained on, which InferenceX does not accept: that is a warning. The script is read as \
          text and is never run.",
    bad: &[
        single_node_master!("b200", "{tp: 8, conc-list: [4, 8], spec-decoding: mtp}"),
        (PATH, "run_benchmark_serving --model \"$MODEL\" \\\n    --port \"$PORT\"\n"),
    ],
    good: &[(PATH, "run_benchmark_serving --model \"$MODEL\" \\\n    --port \"$PORT\" --use-chat-template\n")],
};

const CLIENT: &str = "run_benchmark_serving";
const CHAT_TEMPLATE: [&str; 2] = ["--use-chat-template", "--dsv4"];

pub(super) fn check(row: Row, script: &SourceFile, diagnostics: &mut Vec<Diagnostic>) {
    let lines = || script.text.split_inclusive('\n').map(str::trim).zip(1..);
    let span_of = |text: &str, line| {
        let range = script.line_range(line);
        let start = range.start + script.text[range].find(text).unwrap_or(0);
        Span::new(script.id, start..start + text.len())
    };
    let Some((_, first)) = lines().find(|(text, _)| text.split_whitespace().next() == Some(CLIENT)) else { return };

    let mut awaits_value = false;
    for (text, line) in lines().skip(first - 1) {
        let arguments = text.trim_end_matches('\\').trim_end();
        let word = arguments.split_whitespace().next().unwrap_or_default();
        if line > first && !awaits_value && word.starts_with(char::is_alphabetic) {
            let message = format!("`{word}` is no option of `{CLIENT}`, so no result is written");
            let diagnostic = RULE.id.error(span_of(word, line), message).help("remove the word");
            diagnostics.push(diagnostic.related(row.key.fields.span, "this key runs the script"));
        }
        awaits_value = arguments.split_whitespace().last().is_some_and(|last| last.starts_with("--"));
        if !text.ends_with('\\') {
            break;
        }
    }

    let has_template =
        lines().any(|(text, _)| !text.starts_with('#') && CHAT_TEMPLATE.iter().any(|option| text.contains(option)));
    if row.speculates() && row.scenario == Scenario::Fixed && !has_template {
        let message = "the client of a speculative run does not use the chat template";
        let diagnostic = RULE.id.warning(span_of(CLIENT, first), message).help("add `--use-chat-template`");
        diagnostics.push(diagnostic.related(row.fields.span_of("spec-decoding"), "this row speculates"));
    }
}
