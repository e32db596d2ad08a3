//! The syntax of `.recipe` files: what is read, what each mistake is told, and the limits.

use fastrand::Rng;
use serde_json::Value;

use crate::support::Sandbox;

const RECIPE: &str = r#"model m { path = "m"; precision = fp8 }
recipe r {
  model = m; hardware = h200; engine = trtllm; image = "trt"; topology = agg; parallel = tp(8)
  BODY
}
"#;

fn syntax_errors(findings: Vec<Value>) -> Vec<Value> {
    findings.into_iter().filter(|finding| finding["rule"] == "syntax" || finding["rule"] == "limit").collect()
}

fn errors_in(source: &str) -> Vec<Value> {
    syntax_errors(Sandbox::with(&[("a.recipe", source)]).findings(&["a.recipe"]))
}

/// The YAML that a recipe with this body builds.
fn built(body: &str) -> String {
    Sandbox::with(&[("a.recipe", &RECIPE.replace("BODY", body))])
        .run(&["build", "--stdout", "a.recipe"])
        .exits(0)
        .stdout
}

#[test]
fn each_mistake_is_named_once_with_what_to_write() {
    let cases = [
        ("image: lmsysorg/sglang:v1", 6, "as in YAML", r#"write `image = "lmsysorg/sglang:v1"`"#),
        ("flags:", 6, "as in YAML", "write `flags { ... }`"),
        (r#"x = {"a": 1, "b": {"c": 2}}"#, 9, "as in YAML", r#"write `"a" = 1`"#),
        ("- item", 1, "found `-`", "a list is written"),
        ("--tp-size 8", 1, "without `--`", "write `tp-size = 8`"),
        ("--trust-remote-code \\", 1, "without `--`", "write `trust-remote-code = true`"),
        ("batch 4", 1, "expected `=` or `{` after `batch`", "write `batch = 4`"),
        ("enable-metrics", 1, "expected `=` or `{`", "`enable-metrics = true`"),
        ("batch == 4", 7, "cannot assign", "write `batch = ...`"),
        ("batch += 4", 7, "not an operator", "super"),
        ("when a = 1 { b = 2 }", 8, "cannot compare", "write `==`"),
        ("when a && b { c = 1 }", 8, "`&&` is not an operator", "write `and`"),
        ("when a || b { c = 1 }", 8, "`||` is not an operator", "write `or`"),
        ("when !a { c = 1 }", 6, "`!` is not an operator", "write `not`"),
        ("x = a not in b", 7, "`not in`", "not (item in list)"),
        ("x = 1 < a < 3", 11, "cannot be chained", "a < b and b < c"),
        ("x = a ? 1 : 2", 7, "`?` is not an operator", "if condition then"),
        ("x = if a then 1", 16, "expected `else`", "use `when`"),
        ("if a { b = 1 }", 1, "`if` is not a keyword", "when condition"),
        ("// note", 1, "starts no comment", "starts with `#`"),
        ("x = 1e-5", 5, "exponent", "write `0.00001`"),
        ("x = .5", 5, "digit before its point", "write `0.5`"),
        ("x = 5.", 6, "digit after its point", "write `5.0`"),
        ("x = a[0].top-k", 9, "cannot follow an index", r#"`["top-k"]`"#),
        ("x = max(a[0].k, 1)", 13, "cannot follow an index", r#"`["k"]`"#),
        ("x = 010", 5, "needless 0", "in quotes"),
        ("x = 1_000", 5, "cannot hold `_`", "write `1000`"),
        ("x = 0.5.8", 5, "not a number", r#"write `"0.5.8"`"#),
        ("conc = 1, 2, 4", 9, "found `,`", "`[1, 2, 4]`"),
        ("image = lmsysorg/sglang:v1", 24, "found `:`", r#"`"lmsysorg/sglang:v1"`"#),
        ("x = /model", 5, "expected a value", r#"`"/model"`"#),
        ("x = $HOME", 5, "outside a string", "in quotes"),
        ("a = 1 b = 2", 7, "found `b`", "put `;`"),
        ("x = \"abc", 5, "never closed", "end it with `\"`"),
        ("flags { x = 'abc }", 13, "never closed", "end it with `'`"),
        (r#"x = "a\qb""#, 7, r"unknown escape `\q`", "the escapes are"),
        (r#"x = "a\(b""#, 7, r"this `\(` is never closed", "add `)`"),
        (r#""a\(b)" = 1"#, 3, "cannot interpolate", "fixed text"),
        ("x = \u{201C}a\u{201D}", 5, "curly quote", "straight"),
        ("x = \"a\0\"", 7, "NUL", "remove it"),
        ("x = [1, 2", 5, "this `[` is never closed", "add `]`"),
        ("x = tp(8", 7, "this `(` is never closed", "add `)`"),
        ("x = tp(8, ep: 1)", 13, "found `:`", "name = value"),
        ("skip conc > 8", 14, "a reason", "say why"),
        ("bnad b { conc = 1 }", 1, "not a keyword", "did you mean `band`?"),
        ("export A=1", 1, "not a keyword", "env.NAME = value"),
        ("a/b = 1", 2, "cannot hold `/`", r#"`"a/b"`"#),
    ];
    let sandbox = Sandbox::new();
    for (at, (line, ..)) in cases.iter().enumerate() {
        sandbox.write(&format!("{at}.recipe"), format!("profile p {{\n{line}\n  memory = 0.5\n}}\n"));
    }
    let findings = syntax_errors(sandbox.findings(&["."]));
    for (at, (line, column, message, help)) in cases.into_iter().enumerate() {
        let own: Vec<&Value> = findings.iter().filter(|finding| finding["file"] == format!("{at}.recipe")).collect();
        let [finding] = own.as_slice() else { panic!("{line}: {own:#?}") };
        assert_eq!((&finding["line"], &finding["column"]), (&2.into(), &column.into()), "{line}: {finding}");
        assert!(finding["message"].as_str().unwrap().contains(message), "{line}: {finding}");
        assert!(finding["help"].as_str().unwrap().contains(help), "{line}: {finding}");
    }
}

#[test]
fn text_in_triple_quotes_is_one_error_whatever_it_holds() {
    for quotes in ["\"\"\"", "'''"] {
        let text = format!("{quotes}\nif [ -f x ]; then {{\n  echo \"é\n{quotes}");
        let errors = errors_in(&format!("profile p {{\n  setup.a = {text}\n}}\nlet b = [{text}]\nlet c = (\n"));
        let told: Vec<_> = errors.iter().map(|error| error["message"].to_string().contains("no multi-line")).collect();
        assert_eq!(told, [true, true, false], "{errors:#?}");
        assert_eq!(errors[1]["line"], 7);
    }
}

#[test]
fn one_run_reports_every_independent_error() {
    let source = "recipe a {\n  x =\n  y = [\n    1,\n    2 3,\n  ]\n  when a && b {\n    z: 1\n  }\n  fine = 1\n}\n\
                  }\nrecipe b : {\n}\n";
    let lines: Vec<Value> = errors_in(source).iter().map(|error| error["line"].clone()).collect();
    assert_eq!(lines, [2, 5, 7, 8, 12, 13]);
}

#[test]
fn a_forgotten_last_value_is_reported_on_its_own_line() {
    for (source, line) in [("recipe a {\n  x =\n\n}\n", 2), ("recipe a {\n  x = 1 +\n}\n", 2), ("let x =\n\n", 1)] {
        let lines: Vec<Value> = errors_in(source).iter().map(|error| error["line"].clone()).collect();
        assert_eq!(lines, [line], "{source}");
    }
}

#[test]
fn a_forgotten_brace_is_found_by_indentation_and_costs_no_later_declaration() {
    let source = "profile p {\n  flags {\n    a = 1\n}\n\nprofile q {\n  memory = 0.5\n}\n";
    let findings = Sandbox::with(&[("a.recipe", source)]).findings(&["a.recipe"]);
    let [finding] = findings.as_slice() else { panic!("{findings:#?}") };
    assert_eq!(finding["message"], "this `{` is never closed");
    assert_eq!((&finding["line"], &finding["related"][0]["line"]), (&2.into(), &4.into()));
}

#[test]
fn operators_bind_as_the_reference_says() {
    let yaml = built(
        "flags {
           sum = 1 + 2 * 3 - -4 % 3
           doubling = 1 + 1..2 * 4
           test = not 1 + 1 == 3 and 2 in 1..4 or false
           choice = if false then 1 else if true then 2 + 3 else 4
           item = -[1, 2, 3][1]
           lowest = -9223372036854775808
         }",
    );
    for line in ["sum: 8", "test: true", "choice: 5", "item: -2", "lowest: -9223372036854775808"] {
        assert!(yaml.contains(line), "{line} in {yaml}");
    }
    assert_eq!(built("flags.x = 1 + 1..2 * 4"), built("flags.x = [2, 4, 8]"));
}

#[test]
fn a_statement_goes_on_where_it_plainly_must() {
    let spread = "prefill,\n agg {\n flags.x =  # why\n if (1\n + 1) ==\n 2\n then [\n 1,\n 2,\n ]\n else\n []\n }";
    assert_eq!(built(spread), built("flags.x = [1, 2]"));
}

#[test]
fn keys_are_never_keywords() {
    let keys = [
        "import", "model", "recipe", "let", "for", "when", "unset", "skip", "allow", "if", "else", "in", "and", "true",
    ];
    let assignments: String = keys.iter().map(|key| format!("{key} = 1\n")).collect();
    let sections: String = keys.iter().map(|key| format!("{key} {{ a = 1 }}\n{key}.b = 2\n")).collect();
    let yaml = built(&format!("flags.one {{\n{assignments}}}\nflags.two {{\n{sections}}}"));
    assert_eq!(
        [": 1\n", "a: 1\n", "b: 2\n"].map(|value| yaml.matches(value).count() >= keys.len()),
        [true; 3],
        "{yaml}"
    );
}

#[test]
fn windows_line_endings_give_the_same_job() {
    let source = RECIPE.replace("BODY", "flags.x =\n [1,  # one\n 2]");
    let build =
        |text: &str| Sandbox::with(&[("a.recipe", text)]).run(&["build", "--stdout", "a.recipe"]).exits(0).stdout;
    assert_eq!(build(&source.replace('\n', "\r\n")), build(&source));
}

#[test]
fn each_limit_admits_its_last_value_and_refuses_the_next() {
    let nested = |depth: usize| format!("let x = {}1{}", "(".repeat(depth), ")".repeat(depth));
    let chain = |operands: usize| format!("let x = 1{}", " + 1".repeat(operands - 1));
    let choices = |depth: usize| format!("let x = {}1", "if true then 1 else ".repeat(depth - 1));
    for (within, past, name) in [
        (nested(64), nested(65), "nesting"),
        (chain(256), chain(257), "expression depth"),
        (choices(256), choices(257), "expression depth"),
        ("let x = 9223372036854775807".into(), "let x = 9223372036854775808".into(), "integer"),
        ("let x = 0.123456789012345678".into(), "let x = 0.1234567890123456789".into(), "decimal"),
    ] {
        assert_eq!(errors_in(&within), [] as [Value; 0]);
        let errors = errors_in(&past);
        assert!(
            matches!(errors.as_slice(), [error] if error["message"].as_str().unwrap().contains(name)),
            "{errors:?}"
        );
    }
}

#[test]
fn huge_input_is_refused_by_a_limit() {
    let parts = ["(", "[", "{ a = ", "\"\\(", "f(", "1+", "- ", "not ", "if ", "a.", "9", "x[0]+"];
    let sandbox = Sandbox::new();
    for (at, part) in parts.iter().enumerate() {
        sandbox.write(&format!("{at}.recipe"), format!("let x = {}1", part.repeat(2_000_000 / part.len())));
    }
    sandbox.write("blocks.recipe", "a {".repeat(1_000_000));
    sandbox.write("branches.recipe", "when a { } else ".repeat(100_000));
    let findings = sandbox.findings(&["."]);
    assert_eq!(findings.len(), parts.len() + 2, "{findings:#?}");
    assert!(findings.iter().all(|finding| finding["rule"] == "limit"), "{findings:#?}");
}

#[test]
fn a_huge_file_of_ordinary_statements_is_refused_before_it_is_parsed() {
    let sandbox = Sandbox::with(&[("a.recipe", &format!("profile p {{\n{}}}\n", "  batch = 1\n".repeat(250_000)))]);
    for command in ["check", "fmt"] {
        sandbox.run(&[command, "a.recipe"]).exits(1).says("past the source size limit").says("a.recipe:125001:");
    }
}

#[test]
fn white_space_that_many_brackets_look_past_is_refused() {
    let errors = errors_in(&format!("let x = {}1{}", "if true then 1 else ".repeat(200), " ".repeat(500_000)));
    assert!(errors[0]["message"].as_str().unwrap().contains("past the parsing limit"), "{errors:#?}");
}

#[test]
fn a_file_of_nothing_but_errors_is_given_up() {
    let errors = errors_in(&"key: value\n".repeat(500_000));
    assert_eq!(errors.len(), 101);
    assert_eq!(errors_in(&("[".repeat(1_000_000) + "\nkey: value\n")).len(), 1);
    assert!(errors[100]["message"].as_str().unwrap().contains("more than 100 syntax errors"));
}

#[test]
fn no_jumble_of_tokens_crashes_the_parser_or_the_formatter() {
    let tokens = [
        "{", "}", "[", "]", "(", ")", "\"", "'", "\\(", "\\", "=", "==", ",", ";", ":", ".", "..", "-", "--", "+", "#",
        "\n", "\n", "\r", " ", " ", " ", "a", "a =", "1", "0.5", "é", "if", "then", "else", "not", "in", "when", "for",
        "let", "recipe", "band", "unset", "skip", "allow", "import", "\"s\"", "f(", "a {",
    ];
    let mut rng = Rng::with_seed(11);
    let sandbox = Sandbox::new();
    for at in 0..1500 {
        let jumble: String =
            (0..rng.usize(1..14)).map(|_| rng.choice(tokens).unwrap().to_owned() + [" ", ""][rng.usize(..2)]).collect();
        sandbox.write(&format!("{at}.recipe"), ["", "a = ", "when ", "recipe "][at % 4].to_owned() + &jumble);
    }
    let first = sandbox.run(&["fmt"]).exits(1);
    assert!(!first.stderr.contains("cannot be read as recipe source"), "the grammar must accept every text");
    let untouched = first.stderr.rsplit_once(" of 1500 files").unwrap().1;
    sandbox.run(&["fmt"]).exits(1).says(&format!("formatted 0 of 1500 files{untouched}"));
}
