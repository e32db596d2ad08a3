//! The recipe names one Dynamo to install, in a form that srtctl takes.

use super::{Check, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::catalog::Release;
use crate::engine;
use crate::srt::deployment::{Field, key};
use crate::srt::{Common, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::DynamoSource,
    checks: &[Check::Common(check), Check::Common(check_image)],
    summary: "More than one source for Dynamo, or one that srtctl refuses",
    why: "Dynamo comes from one place: a release, a wheel, a commit or the top of the tree. A wheel is named by its \
          version, and patches need a commit to build. In schema 2, `rev` must not be a branch that moves, such as \
          `main`, and `sha` is 4 to 40 hexadecimal digits in lower case.\n\nWith `install: false`, the image \
          must have Dynamo, and the released images of the engines' own makers do not.",
    bad: example!(one_worker, "dynamo: {hash: \"9d3c913\", top_of_tree: true}"),
    good: example!(one_worker, "dynamo: {hash: \"9d3c913\"}"),
};

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    let (wheel, top) = (job.get(key::DYNAMO_WHEEL), job.get(key::DYNAMO_TOP_OF_TREE));
    let (git, rev) = (job.get(key::DYNAMO_GIT), job.get(key::DYNAMO_REV));
    let commit = match job.target.schema {
        Schema::V1 => job.get(key::DYNAMO_HASH),
        Schema::V2 if git.is_set() => git,
        Schema::V2 => rev,
    };
    let sources = [commit, wheel, job.get(key::DYNAMO_PYPI)].into_iter().filter(|source| source.is_set());
    let mut sources = sources.chain(top.is_true().then_some(top));
    let (first, section) = (sources.next(), job.get(key::DYNAMO_SOURCE));
    if let (Some(first), Some(second)) = (first, sources.next()) {
        let finding = RULE.error_at(second.span, format!("{first} and {second} both say where Dynamo comes from"));
        found.push(finding.related(first.span, "the other source").help("keep one of them"));
    } else if section.is_set() && first.is_none() {
        found.push(
            RULE.error_at(section.span, format!("{section} names no source")).help("state `pypi`, `wheel` or `rev`"),
        );
    }

    let mut refuse = |field: Field, what: &str| found.push(RULE.error_at(field.span, format!("{field} {what}")));
    if wheel.text().is_some_and(|text| text.trim().is_empty() || text.contains('/') || text.ends_with(".whl")) {
        refuse(wheel, "must be a version, such as `1.2.0.dev20260426`, and not a file");
    }
    let (patches, sha) = (job.get(key::DYNAMO_PATCHES), job.get(key::DYNAMO_SHA));
    for (field, is_used) in [(patches, patches.items().next().is_some()), (sha, sha.is_set())] {
        if is_used && !commit.is_set() {
            refuse(field, &format!("needs a commit to build, in {commit}"));
        }
    }
    if git.is_set() && !rev.is_set() {
        refuse(git, &format!("needs {rev}"));
    }
    if rev.text().is_some_and(|text| matches!(text.trim(), "" | "main" | "master" | "HEAD")) {
        refuse(rev, "must be a commit, a tag or a pull request's ref, and not a branch that moves");
    }
    let is_commit =
        |text: &str| (4..=40).contains(&text.len()) && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    if sha.text().is_some_and(|text| !is_commit(text)) {
        refuse(sha, "must be 4 to 40 hexadecimal digits in lower case");
    }
}

fn check_image(job: &Common, found: &mut Vec<Diagnostic>) {
    let (install, container) = (job.get(key::DYNAMO_INSTALL), job.get(key::CONTAINER));
    // A setup script may install it.
    if install.boolean() != Some(false) || job.frontend() != "dynamo" || job.get(key::SETUP_SCRIPT).is_set() {
        return;
    }
    let Some(image) = container.text().filter(|image| !image.contains("dynamo")) else { return };
    let Some(engine) = engine::engine_of_image(image).map(engine::of) else { return };
    if matches!(engine.release_of(image, container.span), Release::Exact(..)) {
        let message = format!("Dynamo is not installed, and {}'s own image does not have it", engine.title());
        let finding = RULE.error_at(install.span, message).related(container.span, "the image");
        found.push(finding.help(format!("remove {install}, or use one of Dynamo's runtime images")));
    }
}
