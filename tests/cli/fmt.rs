//! `recipec fmt`

use fastrand::Rng;

use crate::support::{Sandbox, repository};

fn formatted(source: &str) -> String {
    let sandbox = Sandbox::with(&[("a.recipe", source)]);
    sandbox.run(&["fmt"]).exits(0);
    sandbox.run(&["fmt", "--check"]).exits(0);
    sandbox.read("a.recipe")
}

#[test]
fn spaces_and_indentation_are_set_and_the_authors_grouping_stays() {
    let messy = "\n\n# About.\nrecipe a:b,c{ # head\n\n\ttopology=1p3d;conc=1 .. 8;\n\n\n\n      # Why.\n  \
                 batch=max( 8,conc*3/2 )     # lined up\n\
                 when not(a){x=-1}\nelse when b{}else{\ny={a=1;b=[ ]} # near\n\n}\n}";
    let tidy = "# About.
recipe a : b, c {  # head
  topology = 1p3d; conc = 1..8

  # Why.
  batch = max(8, conc * 3 / 2)  # lined up
  when not (a) { x = -1 } else when b { } else {
    y = { a = 1, b = [] }  # near
  }
}
";
    assert_eq!(formatted(messy), tidy);
}

#[test]
fn a_lined_up_comment_keeps_its_column() {
    let source = "profile p {\n  a = 1           # one\n  longer = 22     # two\n}\n";
    assert_eq!(formatted(source), source);
}

#[test]
fn only_what_is_too_wide_is_broken() {
    let (a, b) = ("a".repeat(60), "b".repeat(60));
    assert_eq!(formatted(&format!("p {{ {a} = 1; {b} = 2 }}")), format!("p {{\n  {a} = 1\n  {b} = 2\n}}\n"));
    let list = formatted(&format!("x = [{}]", ["1000"; 30].join(",")));
    assert_eq!(list, format!("x = [\n  {},\n  {},\n]\n", ["1000"; 19].join(", "), ["1000"; 11].join(", ")));
}

#[test]
fn a_key_named_else_does_not_become_a_branch() {
    let wide = "a".repeat(110);
    let text = formatted(&format!("when x {{ {wide} = 1 }}; else {{ b = 1 }}"));
    assert_eq!(text.lines().last(), Some("\"else\" { b = 1 }"));
}

#[test]
fn line_endings_and_the_byte_order_mark_stay() {
    assert_eq!(formatted("\u{FEFF}p {\r\na=1 # c\r\n}"), "\u{FEFF}p {\r\n  a = 1  # c\r\n}\r\n");
}

#[test]
fn check_shows_the_difference_and_writes_nothing() {
    let sandbox = Sandbox::with(&[("a.recipe", "let a=1\n"), ("b.recipe", "let b = 1\n")]);
    let run = sandbox.run(&["fmt", "--check"]).exits(1).says("would format 1 of 2 files");
    assert!(run.stdout.contains("--- a.recipe\n") && run.stdout.contains("-let a=1\n+let a = 1\n"), "{}", run.stdout);
    assert_eq!(sandbox.read("a.recipe"), "let a=1\n");
    sandbox.write("a.recipe", "let a = 1\nlet b = 2\nlet c=3");
    let hunk = "@@ -2,2 +2,2 @@\n let b = 2\n-let c=3\n\\ No newline at end of file\n+let c = 3\n";
    assert_eq!(sandbox.run(&["fmt", "--check"]).stdout, format!("--- a.recipe\n+++ a.recipe (formatted)\n{hunk}"));
}

#[test]
fn a_file_with_a_syntax_error_is_left_untouched() {
    let sandbox = Sandbox::with(&[("bad.recipe", "let a=1\nlet b=[\n"), ("good.recipe", "let a=1")]);
    sandbox.run(&["fmt"]).exits(1).says("bad.recipe:2:7").says("left 1 with errors untouched");
    assert_eq!(sandbox.read("bad.recipe"), "let a=1\nlet b=[\n");
    assert_eq!(sandbox.read("good.recipe"), "let a = 1\n");
}

#[test]
fn a_wrong_call_exits_with_2() {
    let sandbox = Sandbox::with(&[("a.yaml", "a: 1\n")]);
    sandbox.run(&["fmt", "a.yaml"]).exits(2).says("not a .recipe file");
    sandbox.run(&["fmt", "absent.recipe"]).exits(2).says("cannot read absent.recipe");
}

#[test]
fn the_recipes_and_examples_of_this_repository_are_formatted() {
    for folder in ["recipes", "examples"] {
        Sandbox::new().run(&["fmt", "--check", &repository(folder)]).exits(0);
    }
}

#[test]
fn any_layout_formats_to_a_fixed_point_that_builds_the_same_and_keeps_every_comment() {
    let sandbox = Sandbox::new();
    let sources: Vec<String> =
        (0..150).map(|seed| Scribbler { rng: Rng::with_seed(seed), count: 0 }.file(seed)).collect();
    sources.iter().enumerate().for_each(|(seed, source)| sandbox.write(&format!("{seed}.recipe"), source));
    let before = sandbox.run(&["build", "--stdout"]).exits(0).stdout;

    sandbox.run(&["fmt"]).exits(0).says("formatted 150 of 150");
    sandbox.run(&["fmt", "--check"]).exits(0);
    assert_eq!(sandbox.run(&["build", "--stdout"]).exits(0).stdout, before);
    let comments = |text: &str| {
        text.lines().filter_map(|line| Some(line.split_once("# note")?.1.trim().to_owned())).collect::<Vec<_>>()
    };
    for (seed, source) in sources.iter().enumerate() {
        assert_eq!(comments(&sandbox.read(&format!("{seed}.recipe"))), comments(source), "seed {seed}");
    }
}

/// Writes valid recipes with careless spacing. In its patterns `_` is any space, `~` a place where the line may also
/// break, and `I`, `B`, `V` and `S` are an integer, a boolean, any value and statements.
struct Scribbler {
    rng: Rng,
    count: usize,
}

impl Scribbler {
    fn file(&mut self, seed: u64) -> String {
        let head = "model=m;hardware=h200;engine=trtllm;image='t';topology=agg;parallel=tp(8)";
        let pattern =
            format!("~model m{{path='m';precision=fp8}}\nprofile p{{{head}}}\n~recipe r{seed}_:_p_{{~flags_{{S}}~}}~");
        self.expand(&pattern, 5)
    }

    fn expand(&mut self, pattern: &str, depth: usize) -> String {
        pattern.chars().map(|symbol| self.symbol(symbol, depth)).collect()
    }

    fn symbol(&mut self, symbol: char, depth: usize) -> String {
        self.count += 1;
        let (leaves, branches): (&[&str], &[&str]) = match symbol {
            '_' => (&["", "", " ", "  ", "\t"], &[]),
            '~' if self.rng.u8(..12) == 0 => {
                return format!("{}# note {} \n", " ".repeat(self.rng.usize(..6)), self.count);
            }
            '~' => (&["", "", "", "", "", "", "", " ", " ", " ", "\n", "\n\n\n   "], &[]),
            'K' => return format!("{}{}", "key".repeat(self.rng.usize(1..9)), self.count),
            'I' => (
                &["7", "123", "(-_3)", "- -2"],
                &["I_+~I", "(~I~*~2~)", "max(~I~,~I_,~)", "[~I,~I~][~1~]", "(if B ~then ~I ~else ~I)"],
            ),
            'B' => (&["true", "false"], &["I_<=~I", "not ~B", "(B ~or ~B)", "B and ~B", "I in ~1_..~8"]),
            'V' => (
                &["I", "B", "0.50", "null", "'a # \" }'", "\"x\\( 1+1 )\\n; ü\"", "[~]"],
                &["I", "[~V~,~V,~V_,~V~]", "[{~K_=~V_,~K=V~}]", "if B ~then ~V ~else ~V"],
            ),
            'S' => (
                &["~K_=~V~"],
                &["~K_=~V_;S", "S\nS", "S;S", "~K.K_{S}~", "~K_,~K_{S}~", "~when B_{S}~else_{S}~", "~K_=~{S}~"],
            ),
            other => return other.into(),
        };
        let is_leaf = depth == 0 || branches.is_empty() || self.rng.u8(..4) == 0;
        let pattern = self.rng.choice(if is_leaf { leaves } else { branches }).unwrap();
        self.expand(pattern, depth.saturating_sub(1))
    }
}
