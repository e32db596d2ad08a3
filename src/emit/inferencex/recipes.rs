//! Parts a key's jobs into rows, and gives each row its recipe where its generation's launcher looks.

use std::path::Path;

use super::files::{Files, Variant};
use super::fragment::Fragment;
use super::key::{KeyJobs, Member};
use super::names::{self, Named, Part};
use super::{Writer, entry, pin, variants};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::value::Node;
use crate::inferencex::layout;
use crate::srt::{self, Deployment, Schema};

pub(super) struct Placed<'a> {
    /// The entry's `srt-recipe-dir`.
    pub(super) folder: Option<String>,
    pub(super) rows: Vec<PlacedRow<'a>>,
}

pub(super) struct PlacedRow<'a> {
    /// The first of its jobs, which agree on all that the row says.
    pub(super) member: Member<'a>,
    /// Each concurrency, with the job that runs it.
    pub(super) points: Vec<(i64, Member<'a>)>,
    pub(super) recipe: RecipeName,
}

pub(super) enum RecipeName {
    /// A harness script runs the row.
    None,
    ConfigFile(Node),
    InRow(String),
}

pub(super) fn place<'a>(key: &KeyJobs<'a>, files: &mut Files<'a>, writer: &mut Writer) -> Placed<'a> {
    let folder = (key.generation == Schema::V2).then(|| names::recipe_folder(key, key.tree));
    let mut rows = rows(key);
    let mut placer = Placer { key, files, writer };
    for at in 0..rows.len() {
        let recipe = match &folder {
            Some(folder) => placer.fragments(folder, &rows[at], &rows),
            None if key.multinode => placer.complete_recipe(rows[at].member),
            None => continue,
        };
        match recipe {
            Ok(recipe) => rows[at].recipe = recipe,
            Err(fault) => placer.writer.diagnostics.push(fault),
        }
    }
    for &member in &key.unlisted {
        if let Err(fault) = placer.unlisted(folder.as_deref(), member) {
            placer.writer.diagnostics.push(fault);
        }
    }
    Placed { folder, rows }
}

/// A multi-node row is one job. Single-node jobs in a run that say the same are one row.
fn rows<'a>(key: &KeyJobs<'a>) -> Vec<PlacedRow<'a>> {
    let mut rows: Vec<PlacedRow> = Vec::new();
    let mut last_facts = None;
    for &member in &key.members {
        let facts = (!key.multinode).then(|| {
            let named = member.setting("srt-recipe").map(|name| name.to_text());
            // In 2.x a row whose recipe has no stated name is also one file, which is named for its band.
            let own_file = (key.generation == Schema::V2 && named.is_none()).then(|| {
                let fragment = Fragment::of(member, key).at_point(member.job.points[0]);
                (member.span(), variants::nulls(&srt::document(fragment)))
            });
            (entry::workload_fields(member, key), entry::row_fields(member, key, &RecipeName::None), named, own_file)
        });
        let points = member.job.points.iter().map(|conc| (*conc, member));
        let is_new = |row: &PlacedRow| row.points.iter().all(|(conc, _)| !member.job.points.contains(conc));
        match rows.last_mut() {
            Some(row) if facts.is_some() && facts == last_facts && is_new(row) => row.points.extend(points),
            _ => rows.push(PlacedRow { member, points: points.collect(), recipe: RecipeName::None }),
        }
        last_facts = facts;
    }
    rows
}

struct Placer<'a, 'b, 'w> {
    key: &'b KeyJobs<'a>,
    files: &'b mut Files<'a>,
    writer: &'b mut Writer<'w>,
}

impl<'a> Placer<'a, '_, '_> {
    /// The recipe of a job that no row runs. `folder` is the key's in 2.x.
    fn unlisted(&mut self, folder: Option<&str>, member: Member<'a>) -> Result<RecipeName, Diagnostic> {
        let missing = |name: &str| {
            let message = format!("a job with `has-row = false` needs `{name}`, which gives it its place");
            Err(RuleId::MissingSetting.error(member.span(), message))
        };
        let Some(folder) = folder else {
            let is_named = member.setting("config-file").is_some();
            return if is_named { self.complete_recipe(member) } else { missing("inferencex.config-file") };
        };
        let Some(name) = member.setting("srt-recipe") else { return missing("inferencex.srt-recipe") };
        let has_place = self.key.multinode || name.to_text().contains(':') || member.setting("srt-variant").is_some();
        let points = match member.job.points.as_slice() {
            // A variant that has a place does not state its point, so any will do.
            [] if has_place => &[1],
            [] => return missing("conc"),
            points => points,
        };
        let points = points.iter().map(|conc| (*conc, member)).collect();
        self.fragments(folder, &PlacedRow { member, points, recipe: RecipeName::None }, &[])
    }

    /// The recipe of a multi-node row in 1.x.
    fn complete_recipe(&mut self, member: Member<'a>) -> Result<RecipeName, Diagnostic> {
        if let Some(stated) = member.setting("eval-config-file") {
            let Named { path, selected } = names::config_file(member, stated)?;
            let variant = Variant::new(member, selected.unwrap_or(Part::Whole), spelt(member.accuracy()), stated.span);
            self.add(&path, variant);
        }
        let deployment = spelt(member);
        let Some(stated) = member.setting("config-file") else {
            let (path, name) = names::usual_config_file(member);
            self.add(&path, Variant::new(member, Part::Whole, deployment, name.span).with_usual_name());
            return Ok(RecipeName::ConfigFile(name));
        };
        let named = names::config_file(member, stated)?;
        let part = named.selected.clone().map_or_else(|| names::unselected_part(member, true), Ok)?;
        self.add(&named.path, Variant::new(member, part, deployment, stated.span));
        Ok(RecipeName::ConfigFile(stated.clone()))
    }

    /// The recipes of a row in 2.x.
    fn fragments(&mut self, folder: &str, row: &PlacedRow<'a>, rows: &[PlacedRow]) -> Result<RecipeName, Diagnostic> {
        let (key, member) = (self.key, row.member);
        if let (Some(stated), true) = (member.setting("eval-srt-recipe"), key.multinode) {
            let Named { path, selected } = names::in_folder(folder, stated)?;
            let fragment = Fragment::of(member.accuracy(), key).0;
            self.add(&path, Variant::new(member, selected.unwrap_or(Part::Whole), fragment, stated.span));
        }
        let Some(stated) = member.setting("srt-recipe") else {
            let name =
                if key.multinode { names::multi_node_name(member) } else { names::single_node_name(key, row, rows) };
            let part = if key.multinode { Part::Whole } else { Part::OfPoint(String::new()) };
            for variant in self.variants(row, |_| Ok(part.clone()))? {
                self.add(&Path::new(folder).join(&name), variant.with_usual_name());
            }
            return Ok(RecipeName::InRow(name));
        };
        let Named { path, selected } = names::in_folder(folder, stated)?;
        let part = |member| selected.clone().map_or_else(|| names::unselected_part(member, key.multinode), Ok);
        for variant in self.variants(row, part)? {
            let keeps_name = selected.is_some() || variant.part == Part::Whole;
            self.add(&path, Variant { span: stated.span, keeps_name, ..variant });
        }
        Ok(RecipeName::InRow(stated.to_text().into()))
    }

    fn variants(
        &self,
        row: &PlacedRow<'a>,
        part_of: impl Fn(Member<'a>) -> Result<Part, Diagnostic>,
    ) -> Result<Vec<Variant<'a>>, Diagnostic> {
        let mut variants = Vec::new();
        for &(conc, member) in if self.key.multinode { &row.points[..1] } else { &row.points } {
            let (part, fragment) = (part_of(member)?, Fragment::of(member, self.key));
            let fragment = if matches!(part, Part::OfPoint(_)) { fragment.at_point(conc) } else { fragment.0 };
            variants.push(Variant::new(member, part, fragment, row.member.job.file_span));
        }
        Ok(variants)
    }

    fn add(&mut self, path: &Path, variant: Variant<'a>) {
        if let Some(path) = self.writer.place(layout::recipe_folder(self.key.multinode), path, variant.span) {
            self.files.add(path, variant, self.writer);
        }
    }
}

fn spelt(member: Member) -> Deployment {
    let mut deployment = pin::left_to_master(member);
    member.apply_spellings(&mut deployment);
    deployment
}
