//! The manual says what the binary does. `RECIPEC_UPDATE=1` rewrites the outputs that it shows.

use std::path::Path;
use std::{env, fs};

use crate::support::{RECIPEC, Run, Sandbox, files_below, repository};

/// A fenced block, with the last line of prose before it.
struct Block<'a> {
    lead: &'a str,
    language: &'a str,
    text: &'a str,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let parts: Vec<&str> = page.split("```").collect();
    let blocks = parts.chunks_exact(2).filter_map(|pair| {
        let (language, text) = pair[1].split_once('\n')?;
        Some(Block { lead: pair[0].trim_end().lines().last().unwrap_or_default(), language, text })
    });
    blocks.collect()
}

fn pages() -> Vec<String> {
    let docs = files_below(Path::new(&repository("docs"))).into_iter().map(|page| format!("docs/{page}"));
    docs.chain(["README.md".into()]).collect()
}

/// Follows a page in an empty folder. It saves each block whose lead ends in "`name`:", and runs each `console` block.
fn follow(name: &str) -> Sandbox {
    let page = fs::read_to_string(repository(name)).unwrap();
    let sandbox = Sandbox::new();
    let path = format!("{}:{}", Path::new(RECIPEC).parent().unwrap().display(), env::var("PATH").unwrap());
    let (mut updated, mut commands) = (page.clone(), 0);
    for block in blocks(&page) {
        if let Some((_, file)) =
            block.lead.strip_suffix("`:").and_then(|lead| lead.rsplit_once('`')).filter(|_| block.language != "console")
        {
            sandbox.write(file, block.text);
        }
        if block.language == "console" {
            let mut transcript = String::new();
            for command in block.text.lines().filter_map(|line| line.strip_prefix("$ ")) {
                let run =
                    Run::of(sandbox.command("bash").args(["-c", &format!("exec 2>&1; {command}")]).env("PATH", &path));
                transcript += &format!("$ {command}\n");
                transcript.extend(run.stdout.lines().map(|line| format!("{}\n", line.trim_end())));
                commands += 1;
            }
            updated = updated.replacen(&format!("console\n{}```", block.text), &format!("console\n{transcript}```"), 1);
        }
    }
    assert!(commands > 0);
    if env::var_os("RECIPEC_UPDATE").is_some() {
        fs::write(repository(name), &updated).unwrap();
    } else {
        assert_eq!(page, updated, "{name} is stale: run the tests with RECIPEC_UPDATE=1");
    }
    sandbox
}

#[test]
fn the_readme_prints_what_it_says() {
    follow("README.md");
}

#[test]
fn the_tutorial_prints_what_it_says() {
    let (drawn, shown) = (follow("docs/tutorial.md").read("curve.svg"), repository("docs/curve.svg"));
    if env::var_os("RECIPEC_UPDATE").is_some() {
        fs::write(&shown, &drawn).unwrap();
    }
    assert!(
        fs::read_to_string(shown).unwrap() == drawn,
        "docs/curve.svg is stale: run the tests with RECIPEC_UPDATE=1"
    );
}

#[test]
fn the_page_on_site_rules_prints_what_it_says() {
    follow("docs/site-rules.md");
}

#[test]
fn the_launch_script_in_the_manual_is_what_build_writes() {
    follow("docs/building.md");
}

#[test]
fn the_source_and_settings_in_the_reference_have_no_finding() {
    let sandbox = Sandbox::new();
    let [language, building] =
        ["docs/language.md", "docs/building.md"].map(|name| fs::read_to_string(repository(name)).unwrap());
    for (at, block) in blocks(&language).iter().enumerate().filter(|(_, block)| block.language == "recipe") {
        sandbox.write(&format!("{at}.recipe"), block.text);
    }
    sandbox.run(&["check", "--deny-warnings"]).exits(0).says("8 jobs");
    sandbox.write("recipec.toml", blocks(&building).iter().find(|block| block.language == "toml").unwrap().text);
    sandbox.run(&["check"]).exits(0);
}

#[test]
fn every_link_leads_to_a_file() {
    for name in pages() {
        let page = fs::read_to_string(repository(&name)).unwrap();
        let prose: String = page.split("```").step_by(2).collect();
        for target in prose.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            let path = Path::new(&repository(&name)).with_file_name(target);
            assert!(target.is_empty() || target.starts_with("http") || path.exists(), "{name} links to {target}");
        }
    }
}

#[test]
fn every_command_has_an_example_and_is_in_the_manual_with_its_flags() {
    let sandbox = Sandbox::new();
    let manual = fs::read_to_string(repository("docs/commands.md")).unwrap();
    let help = sandbox.run(&["--help"]).exits(0).stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands: Vec<&str> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|command| *command != "help").collect();
    assert!(commands.len() > 10);
    for command in commands {
        let help = sandbox.run(&[command, "--help"]).exits(0).says("Example").stdout;
        let row = manual
            .lines()
            .find(|line| line.starts_with(&format!("| `{command}")))
            .unwrap_or_else(|| panic!("no row for {command}"))
            .replace("SELECTION", "--recipe --band --variant --workload --conc");
        let options = help
            .lines()
            .map(str::trim_start)
            .filter(|line| line.starts_with('-') && !line.starts_with("- ") && !line.contains("--help"));
        for option in options {
            let mut spellings = option
                .split([' ', ','])
                .take_while(|word| word.is_empty() || word.starts_with('-'))
                .filter(|word| !word.is_empty());
            assert!(spellings.any(|spelling| row.contains(spelling)), "docs/commands.md lacks `{command} {option}`");
        }
    }
}
