//! The recipe files of a build. Jobs that name one file are gathered here, whatever their key.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

use super::key::Member;
use super::names::Part;
use super::variants::{self, Item};
use super::{Checkout, Writer};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::{Span, normalize};
use crate::base::value::Map;
use crate::engine::Method;
use crate::inferencex::master::{Key, Row};
use crate::inferencex::{RowJob, layout, selection};
use crate::srt::{self, Deployment};
use crate::{emit, yaml};

/// One job of a recipe file.
pub(super) struct Variant<'a> {
    pub(super) member: Member<'a>,
    pub(super) part: Part,
    pub(super) deployment: Deployment,
    /// The line that names the file.
    pub(super) span: Span,
    /// The job must have its `name` exactly. Otherwise srtctl may add the variant's to it.
    pub(super) keeps_name: bool,
    /// Source does not name the file, so the file belongs to one row.
    pub(super) has_usual_name: bool,
}

impl<'a> Variant<'a> {
    pub(super) fn new(member: Member<'a>, part: Part, deployment: Deployment, span: Span) -> Self {
        Self { member, part, deployment, span, keeps_name: true, has_usual_name: false }
    }

    pub(super) fn with_usual_name(self) -> Self {
        Self { has_usual_name: true, ..self }
    }

    fn item(&self) -> Item {
        let mut document = srt::document(self.deployment.clone());
        let stem = self.member.job.file.file_stem().and_then(|stem| stem.to_str());
        if !self.keeps_name && document.get("name").is_some_and(|name| name.as_str() == stem) {
            document.remove("name");
        }
        self.member.leave_out(&mut document);
        Item { part: self.part.clone(), document, keeps_name: self.keeps_name }
    }
}

struct File<'a> {
    /// The key that gave it its first job.
    key: String,
    /// Never empty.
    variants: Vec<Variant<'a>>,
    /// One for each of `variants`, and then those that are kept for keys outside the build.
    items: Vec<Item>,
    kept: Vec<Deployment>,
}

#[derive(Default)]
pub(super) struct Files<'a> {
    /// The key whose jobs are being added.
    pub(super) key: String,
    /// By their path below the output folder.
    files: IndexMap<PathBuf, File<'a>>,
}

impl<'a> Files<'a> {
    pub(super) fn add(&mut self, path: PathBuf, variant: Variant<'a>, writer: &mut Writer) {
        let new = || File { key: self.key.clone(), variants: Vec::new(), items: Vec::new(), kept: Vec::new() };
        let (item, file) = (variant.item(), self.files.entry(path.clone()).or_insert_with(new));
        for (other, known) in file.variants.iter().zip(&file.items) {
            let is_of_other_row = other.span != variant.span || file.key != self.key || item.part == Part::Whole;
            if (other.has_usual_name || variant.has_usual_name) && is_of_other_row {
                return writer.diagnostics.push(emit::clash(&path, variant.span, other.span));
            }
            if known.is_same_job(&item) {
                return;
            }
            if known.excludes(&item) {
                return writer.diagnostics.push(conflict(&path, (&variant, &item), (other, known)));
            }
        }
        file.variants.push(variant);
        file.items.push(item);
    }

    /// Keeps the variants that keys outside the build run, since the file that holds them is replaced.
    pub(super) fn keep_for_others(&mut self, checkout: &Checkout, built: &[&str], writer: &mut Writer) -> Vec<String> {
        let mut notes = IndexSet::new();
        for &key in checkout.others.iter().filter(|key| !built.contains(&key.name)) {
            let references = key.rows().flat_map(|row| checkout.tree.references(row));
            if !references.flat_map(|it| it.paths).any(|path| self.files.contains_key(&writer.folder.join(path))) {
                continue;
            }
            for job in checkout.tree.jobs(key) {
                let Some(file) = self.files.get_mut(&writer.folder.join(&job.recipe)) else { continue };
                let (name, path) = (key.name, emit::portable(&job.recipe));
                match file.keep(&job) {
                    Kept::Yes => {
                        notes.insert(format!("note: {path} keeps the variants of `{name}`, which is not in this build"))
                    }
                    Kept::Replaced => notes.insert(format!(
                        "warning: `{name}` is not in this build, but it runs a generated job of {path}"
                    )),
                    Kept::No => {
                        let message = format!("`{name}` is not in this build, and could no longer run {path}");
                        let fault = RuleId::OutputPath
                            .error(file.variants[0].span, message)
                            .related(job.named_at, "its row names the file here");
                        writer.diagnostics.push(fault.help("build that key from source too, or name another file"));
                        continue;
                    }
                };
            }
        }
        notes.into_iter().collect()
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        for (path, File { key, variants, items, kept }) in &self.files {
            let Variant { member, span, has_usual_name, .. } = variants[0];
            let document = match &items[..] {
                [Item { part: Part::Whole, document, .. }] => document.clone(),
                _ if has_usual_name && kept.is_empty() => variants::of_one_row(items, span),
                _ => match variants::shared_file(items, key, span) {
                    Ok(document) => document,
                    Err(lost) => {
                        let span = variants.get(lost).map_or(span, |variant| variant.span);
                        let message = format!("{} cannot hold this job beside its others", emit::portable(path));
                        let help =
                            "a null in a variant deletes, and a zip group loses those of `base`: name another file";
                        writer.diagnostics.push(RuleId::OutputPath.error(span, message).help(help));
                        continue;
                    }
                },
            };
            let mut text = emit::yaml_header(member.family.source, None);
            yaml::write(&document, &mut text);
            writer.add(member.family, path.clone(), text, span, Some(document));
        }
    }

    /// Reports a point of a single-node row that the 2.x launcher would not match with just the variant written for it.
    pub(super) fn check_selection(&self, key: Key, members: &[Member], has_tree: bool, writer: &mut Writer) {
        let Some(folder) = key.fields.text("srt-recipe-dir").filter(|_| !key.is_multinode()) else { return };
        for row in key.rows() {
            let Some(name) = row.fields.text("srt-recipe") else { continue };
            let (name, selector) = name.split_once(':').unwrap_or((name, ""));
            let path = writer.folder.join(layout::SINGLE_NODE_RECIPES).join(folder).join(name);
            let Some(file) = self.files.get(&normalize(&path)) else { continue };
            let selected = Part::selected_by(selector);
            let fault = row.concurrencies().into_iter().find_map(|conc| file.check_point(row, conc, selected.as_ref()));
            if let Some(mut fault) = fault {
                // The launcher takes no n-gram drafts, but the job's other outputs are of use without a checkout.
                let mut workers = members.iter().flat_map(|member| &member.job.workers);
                if !has_tree && workers.any(|it| it.speculation.as_ref().is_some_and(|it| it.method == Method::Ngram)) {
                    fault.severity = Severity::Warning;
                }
                writer.diagnostics.push(fault);
            }
        }
    }
}

/// What became of a job of a key outside the build.
enum Kept {
    Yes,
    /// The build writes the very variant.
    Replaced,
    No,
}

impl File<'_> {
    fn keep(&mut self, job: &RowJob) -> Kept {
        let field = if job.is_eval { "eval-srt-recipe" } else { "srt-recipe" };
        let is_selected = job.row.key.is_multinode() || job.row.fields.text(field).is_some_and(|it| it.contains(':'));
        let document = srt::document(job.variant.deployment.clone());
        let part = match Part::selected_by(job.selector()) {
            Some(Part::ZipItem(group, _)) if !is_selected && variants::conc(&document).is_some() => {
                Part::OfPoint(group)
            }
            part => part.unwrap_or(Part::Whole),
        };
        let mut item = Item { part, document, keeps_name: is_selected };
        if !is_selected && item.part != Part::Whole {
            item.document.remove("name");
        }
        let takes_its_place = |variant: &Variant| match job.job.id.conc {
            Some(conc) if !is_selected => selection::objection(&variant.deployment, job.row, conc).is_none(),
            _ => variant.part == item.part,
        };
        if self.variants.iter().any(takes_its_place) {
            return Kept::Replaced;
        }
        if !self.items.iter().any(|known| known.is_same_job(&item)) {
            if self.items.iter().any(|known| known.excludes(&item)) {
                return Kept::No;
            }
            self.items.push(item);
            self.kept.push(job.variant.deployment.clone());
        }
        Kept::Yes
    }

    fn check_point(&self, row: Row, conc: i64, selected: Option<&Part>) -> Option<Diagnostic> {
        let jobs = self.variants.iter().map(|variant| &variant.deployment).chain(&self.kept).zip(&self.items);
        // Without a selector, `base` is no variant of a file that has others.
        let is_candidate = |item: &Item| match selected {
            Some(part) => item.part == *part,
            None => item.part != Part::Base || self.items.len() == 1,
        };
        let jobs = jobs.filter(|(_, item)| is_candidate(item));
        let matching = jobs.filter(|(job, _)| selection::objection(job, row, conc).is_none()).count();
        let error = |message: String| RuleId::VariantSelection.error(row.fields.span, message);
        if matching > 1 {
            let help =
                "add a selector to `inferencex.srt-recipe`, or set `client.env.KV_OFFLOADING` if only that differs";
            return Some(error(format!("concurrency {conc} matches {matching} variants of the recipe")).help(help));
        }
        if matching == 1 {
            return None;
        }
        let is_its_own = |variant: &&Variant| {
            variant.member.span() == row.fields.span
                && variant.member.job.points.contains(&conc)
                && variants::conc(&variant.deployment.fields).is_none_or(|stated| stated == conc)
        };
        let own = self.variants.iter().find(is_its_own).unwrap_or(&self.variants[0]);
        let Some(objection) = selection::objection(&own.deployment, row, conc) else {
            let help = "add `:base` to `inferencex.srt-recipe`";
            return Some(error(format!("concurrency {conc} matches no variant of the recipe")).help(help));
        };
        let fault = error(format!("InferenceX's 2.x launcher would not run this job on one node: {}", objection.why));
        Some(
            fault
                .related(objection.span, "this is at fault")
                .help("change the layout, or set `inferencex.multinode = true`"),
        )
    }
}

/// Two jobs that ask for one place in a file.
fn conflict(path: &Path, (one, item): (&Variant, &Item), (other, known): (&Variant, &Item)) -> Diagnostic {
    let path = emit::portable(path);
    let message = match first_difference(&item.document, &known.document) {
        Some(field) if item.part == known.part => {
            format!("two jobs would be written to one place in `{path}`, but they differ in `{field}`")
        }
        _ => format!("`{path}` would be both a plain recipe and an override file"),
    };
    RuleId::OutputPath
        .error(one.span, message)
        .related(one.member.span(), format!("one is {}", one.member.job.id.label()))
        .related(other.member.span(), format!("the other is {}", other.member.job.id.label()))
        .help(r#"give each its own selector, such as `:override_\(band)` or `:override_c\(conc)`"#)
}

fn first_difference(one: &Map, other: &Map) -> Option<String> {
    let key = &one
        .iter()
        .chain(other)
        .find(|entry| one.get(&entry.key).map(|node| &node.value) != other.get(&entry.key).map(|node| &node.value))?
        .key;
    let inner = || first_difference(one.get(key)?.as_map()?, other.get(key)?.as_map()?);
    Some(inner().map_or_else(|| key.to_string(), |inner| format!("{key}.{inner}")))
}
