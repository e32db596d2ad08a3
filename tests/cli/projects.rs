//! Each file is under its nearest `recipec.toml`, however it is named.

use crate::support::{BASE, Sandbox};

const TOO_WIDE: &str = "recipe r : base { gpus = 4; parallel = tp(8) }\n";
const QUIET: &str = "[rules]\nworld-size = \"off\"\n";

fn nested() -> Sandbox {
    let source = format!("{BASE}{TOO_WIDE}");
    Sandbox::with(&[
        ("a.recipe", &source),
        ("quiet/recipec.toml", QUIET),
        ("quiet/b.recipe", &source),
        ("quiet/below/c.recipe", &source),
        ("quiet/strict/recipec.toml", ""),
        ("quiet/strict/d.recipe", &source),
    ])
}

#[test]
fn check_gives_each_file_its_nearest_settings() {
    let sandbox = nested();
    let named = ["quiet/strict/d.recipe", "a.recipe", "quiet/b.recipe", "quiet/below/c.recipe"];
    for paths in [&["."][..], &["quiet/strict", ".", "quiet"], &named] {
        let findings = sandbox.findings(paths);
        let wide = findings.iter().filter(|finding| finding["rule"] == "world-size");
        let files: Vec<_> = wide.map(|finding| finding["file"].as_str().unwrap()).collect();
        assert_eq!(files, ["a.recipe", "quiet/strict/d.recipe"], "{paths:?}");
        sandbox.run(&[&["check"], paths].concat()).exits(1).says("checked 4 files");
    }
}

#[test]
fn fmt_heeds_what_an_inner_project_excludes() {
    let untidy = "let  a=1\n";
    let sandbox = Sandbox::with(&[
        ("inner/recipec.toml", "exclude = [\"old.recipe\"]\n"),
        ("inner/old.recipe", untidy),
        ("inner/new.recipe", untidy),
    ]);
    sandbox.run(&["fmt"]).exits(0);
    assert_eq!([sandbox.read("inner/old.recipe"), sandbox.read("inner/new.recipe")], [untidy, "let a = 1\n"]);
}

#[test]
fn build_takes_one_project_at_a_time() {
    let sandbox = nested();
    sandbox.run(&["build"]).exits(2).says("quiet/ has a recipec.toml of its own");
    sandbox.run(&["build", "a.recipe", "quiet/below"]).exits(2).says("are not under the same recipec.toml");
    sandbox.run(&["build", "quiet/below"]).exits(0);

    sandbox.write("quiet/recipec.toml", format!("exclude = [\"strict\"]\n{QUIET}"));
    sandbox.run(&["build", "quiet"]).exits(0).says("2 jobs");
}

#[test]
fn a_no_break_space_in_the_settings_is_named() {
    let sandbox = Sandbox::with(&[("recipec.toml", "srt-slurm =\u{A0}\"1\"\n")]);
    sandbox.run(&["check"]).exits(2).says("this line has U+00A0");
}
