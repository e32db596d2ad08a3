//! Text from files stays text in every format.

use serde_json::json;

use super::{all_with, healthy, saved};
use crate::support::{Run, Sandbox, available};

fn with_odd_names() -> Sandbox {
    let framework = "<script>|[a](http://b)@c&*d*\u{1b}[31m\n\"";
    saved(&all_with(healthy(), &json!({"model": "=1+1", "framework": framework, "image": "@SUM(A1);=2"})))
}

#[test]
fn no_format_lets_a_name_steer_its_reader() {
    let sandbox = with_odd_names();
    for command in [&["results", "rows.json"][..], &["compare", "rows.json", "rows.json"]] {
        let output = |format| sandbox.run(&[command, &["--format", format]].concat()).exits(0).stdout;
        for format in ["text", "markdown", "csv", "json"] {
            assert!(output(format).contains("script") && !output(format).contains('\u{1b}'), "{format}");
        }
        assert!(output("markdown").contains("\\<script\\>\\|\\[a\\](http:\\//b)@\u{2060}c\\&\\*d\\*"));
        assert!(output("csv").lines().skip(1).all(|line| line.starts_with("\"'=1+1 ") && line.contains("\\n\"\" fp8")));
    }
    sandbox.run(&["results", "rows.json", "--format", "csv"]).says(",\"'@SUM(A1);=2\",");
}

#[test]
fn the_picture_is_sound_xml_with_a_mark_for_each_measured_point() {
    let sandbox = with_odd_names();
    sandbox.run(&["results", "rows.json", "--plot", "rows.json"]).exits(2).says("must end in .svg");
    for (command, marks) in [(&["results", "rows.json"][..], "5"), (&["compare", "rows.json", "rows.json"], "10")] {
        sandbox.run(&[command, &["--plot", "new/a.svg"]].concat()).exits(0);
        assert!(!sandbox.read("new/a.svg").contains("<script"));
        if available("python3", &["-c", "import xml.dom.minidom"]) {
            let count = "import xml.dom.minidom as x; print(len(x.parse('new/a.svg').getElementsByTagName('title')))";
            assert_eq!(Run::of(sandbox.command("python3").args(["-c", count])).exits(0).stdout.trim(), marks);
        }
    }
}
