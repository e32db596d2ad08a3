//! Narrows the matrix by key, recipe, band, variant, workload and concurrency, and says what the choices are.

mod ambiguous;

use std::path::PathBuf;

use indexmap::IndexSet;

use self::ambiguous::ambiguous;
use super::inventory::{Inventory, Row};
use super::text::{abridged, roll};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::normalize;
use crate::base::suggest;
use crate::expr::{self, Datum};
use crate::inferencex::references::matches_pattern;

/// A message names this many choices.
const CHOICES_NAMED: usize = 30;
/// Stands for the recipe itself, without a variant.
const NO_VARIANT: &str = "none";

#[derive(Default)]
pub(crate) struct Selection {
    /// Patterns of master keys.
    pub(crate) keys: Vec<String>,
    /// The place of a row in its key, from 1.
    pub(crate) row: Option<usize>,
    pub(crate) recipe: Option<String>,
    pub(crate) band: Option<String>,
    pub(crate) variant: Option<String>,
    pub(crate) workload: Option<String>,
    pub(crate) conc: Option<i64>,
    /// Each `FILE:SELECTOR`.
    pub(crate) selectors: Vec<(PathBuf, String)>,
}

pub(crate) enum Refusal {
    /// The call names something that is not there, or too little.
    Call(String),
    /// There is nothing to explain under the name that was asked for, which the message repeats.
    Name { message: String, has_suggestion: bool },
    /// The recipe gives no job at this point.
    Point(String),
}

impl Selection {
    pub(crate) fn is_empty(&self) -> bool {
        [&self.recipe, &self.band, &self.variant, &self.workload].iter().all(|name| name.is_none())
            && self.conc.is_none()
            && !self.is_by_key()
    }

    fn is_by_key(&self) -> bool {
        !self.keys.is_empty() || self.row.is_some()
    }

    fn has_key(&self, row: &Row) -> bool {
        row.keys.iter().any(|key| self.keys.is_empty() || self.keys.iter().any(|it| matches_pattern(it, key)))
    }

    /// A job may have a row under its key and another under its file, and a selection sees only one of them.
    fn sees(&self, row: &Row) -> bool {
        let names_file = self.recipe.is_some() || self.variant.is_some() || !self.selectors.is_empty();
        match row.of_key() {
            _ if self.is_by_key() => !row.keys.is_empty() && !row.is_stood_for,
            Some(own) => own.is_input && !names_file && !row.is_stood_for,
            None => names_file || !row.is_stood_for,
        }
    }

    /// The errors of the inventory, without those that concern only keys other than the chosen ones.
    pub(crate) fn errors(&self, inventory: &Inventory) -> Vec<Diagnostic> {
        if self.keys.is_empty() {
            return inventory.errors.clone();
        }
        let rows: Vec<&Row> = inventory.rows.iter().filter(|row| self.has_key(row)).collect();
        let sees_source = rows.is_empty() || rows.iter().any(|row| row.is_source());
        let is_concerned = |error: &&Diagnostic| {
            inventory.hides_keys(error)
                || sees_source && inventory.project.source_files.contains(&error.span.file)
                || rows.iter().filter_map(|row| row.of_key()).any(|own| own.is_concerned(error))
        };
        inventory.errors.iter().filter(is_concerned).cloned().collect()
    }

    fn by_key<'a, 'p>(&self, mut rows: Vec<&'a Row<'p>>) -> Result<Vec<&'a Row<'p>>, Refusal> {
        if rows.is_empty() {
            return Err(Refusal::Call(
                "there are no keys here: name the root of an InferenceX tree, or source with an `inferencex` block"
                    .into(),
            ));
        }
        for pattern in &self.keys {
            let fits = |row: &Row| row.keys.iter().any(|key| matches_pattern(pattern, key));
            narrow(rows.clone(), "key", pattern, key_name, fits)?;
        }
        rows.retain(|row| self.has_key(row));
        match self.row.map(|number| number.to_string()) {
            Some(number) => narrow(rows, "row", &number, row_number, |row| row_number(row).as_ref() == Some(&number)),
            None => Ok(rows),
        }
    }

    /// The rows that fit. There is at least one, unless the inventory is empty.
    pub(crate) fn rows<'a, 'p>(&self, inventory: &'a Inventory<'p>) -> Result<Vec<&'a Row<'p>>, Refusal> {
        let mut rows: Vec<&Row> = inventory.rows.iter().filter(|row| self.sees(row)).collect();
        if inventory.rows.is_empty() {
            return Ok(rows);
        }
        if self.is_by_key() {
            rows = self.by_key(rows)?;
        } else if rows.is_empty() {
            return Err(Refusal::Call("there are only keys here: choose one with `--key`".into()));
        }
        let mut selected = vec![false; rows.len()];
        for (path, selector) in &self.selectors {
            let path = normalize(path);
            let of_file: Vec<&Row> = rows.iter().copied().filter(|row| row.path == path).collect();
            if !of_file.is_empty() {
                narrow(of_file, "variant", selector, variant_name, |row| has_variant(row, selector))?;
            }
            rows.iter().zip(&mut selected).for_each(|(row, it)| *it |= row.path == path && has_variant(row, selector));
        }
        let has_selector = |row: &Row| self.selectors.iter().any(|(path, _)| normalize(path) == row.path);
        let is_wanted = |row: &Row| !has_selector(row) && (!row.is_hidden() || self.variant.as_deref() == Some("base"));
        rows = rows.into_iter().zip(selected).filter(|(row, it)| *it || is_wanted(row)).map(|(row, _)| row).collect();

        if let Some(name) = &self.recipe {
            let is_exact = rows.iter().any(|row| row.recipe == name);
            let fits = |row: &Row| if is_exact { row.recipe == name } else { is_also_called(row, name) };
            rows = narrow(rows, "recipe", name, |row| Some(row.recipe.to_string()), fits)?;
        }
        if let Some(name) = &self.variant {
            rows = narrow(rows, "variant", name, variant_name, |row| has_variant(row, name))?;
        }
        if let Some(name) = &self.band {
            rows = narrow(rows, "band", name, band_name, |row| row.band.as_deref() == Some(name))?;
        }
        if let Some(name) = &self.workload {
            let named = if let Some(Datum::Workload(workload)) = expr::built_in(name) { Some(workload) } else { None };
            let fits = |row: &Row| row.workload.is_some_and(|it| Some(it) == named || it.to_string() == *name);
            rows = narrow(rows, "workload", name, workload_name, fits)?;
        }
        match self.conc {
            Some(conc) if !rows.is_empty() => at_conc(rows, conc),
            _ => Ok(rows),
        }
    }

    /// The one row that fits, and the concurrency at which to compute it.
    pub(super) fn one<'a, 'p>(&self, inventory: &'a Inventory<'p>) -> Result<(&'a Row<'p>, Option<i64>), Refusal> {
        let mut rows = self.rows(inventory)?;
        let is_one_recipe = rows.iter().all(|row| row.is_same_recipe(rows[0]));
        let is_eval = |row: &Row| row.of_key().is_some_and(|own| own.is_eval);
        if !rows.iter().all(|row| is_eval(row)) {
            rows.retain(|row| !is_eval(row));
        }
        let is_key = rows.iter().any(|row| row.of_key().is_some());
        if is_one_recipe && !is_key && self.variant.is_none() && rows.iter().any(|row| row.variant.is_none()) {
            rows.retain(|row| row.variant.is_none());
        }
        match rows.as_slice() {
            [] => Err(Refusal::Point("there is no job to show".into())),
            [row] if self.conc.is_none() && row.jobs.len() > 1 && row.lack().is_none() => Err(Refusal::Call(format!(
                "{} has a job for each concurrency: choose one with `--conc`, out of {}",
                row.label(&[]),
                abridged(&row.points, CHOICES_NAMED, ", ")
            ))),
            [row] => Ok((row, self.conc.or(row.points.first().copied()))),
            many => Err(ambiguous(many, self.conc.is_none())),
        }
    }
}

fn variant_name(row: &Row) -> Option<String> {
    row.variant.as_deref().or(row.is_source().then_some(NO_VARIANT)).map(str::to_owned)
}

fn key_name(row: &Row) -> Option<String> {
    row.keys.first().map(ToString::to_string)
}

fn row_number(row: &Row) -> Option<String> {
    row.of_key().map(|own| own.number.to_string())
}

fn band_name(row: &Row) -> Option<String> {
    row.band.as_deref().map(str::to_owned)
}

fn workload_name(row: &Row) -> Option<String> {
    row.workload.map(|workload| workload.to_string())
}

/// The names that a user meets in the output: a launch script's, a YAML file's and a job's.
fn is_also_called(row: &Row, name: &str) -> bool {
    let is_family = row.variant.as_ref().is_some_and(|variant| name == format!("{}-{variant}", row.recipe));
    let is_file = |file: &PathBuf| file.ends_with(name) || file.with_extension("").ends_with(name);
    is_family || !name.is_empty() && row.jobs.iter().any(|job| is_file(&job.file) || job.name.as_deref() == Some(name))
}

fn has_variant(row: &Row, wanted: &str) -> bool {
    let Some(name) = &row.variant else { return wanted == NO_VARIANT || wanted.is_empty() };
    let Some(variant) = row.yaml_variant() else { return name == wanted };
    let is_short = |full: &str| full.split_once("override_").is_some_and(|(_, short)| short == wanted);
    let is_pattern = || {
        let glob = wanted.contains(['*', '?']).then(|| globset::Glob::new(wanted).ok()).flatten();
        !row.is_hidden() && glob.is_some_and(|glob| glob.compile_matcher().is_match(variant.key()))
    };
    let has_parameters = || wanted.split(',').all(|pair| name.split(',').any(|own| own.trim() == pair.trim()));
    [name.as_str(), variant.key()].into_iter().any(|full| full == wanted || is_short(full))
        || is_pattern()
        || has_parameters()
}

fn choices(rows: &[&Row], name_of: impl Fn(&Row) -> Option<String>) -> Vec<String> {
    rows.iter().filter_map(|row| name_of(row)).collect::<IndexSet<_>>().into_iter().collect()
}

/// One more line for a message.
fn listing(lead: &str, names: &[String]) -> String {
    let quoted: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
    format!("\n{}", roll(&format!("  {lead}"), &quoted, CHOICES_NAMED).trim_end())
}

fn narrow<'a, 'p>(
    rows: Vec<&'a Row<'p>>,
    noun: &str,
    wanted: &str,
    name_of: impl Fn(&Row) -> Option<String>,
    fits: impl Fn(&Row) -> bool,
) -> Result<Vec<&'a Row<'p>>, Refusal> {
    let fitting: Vec<&Row> = rows.iter().copied().filter(|row| fits(row)).collect();
    if !fitting.is_empty() || rows.is_empty() {
        return Ok(fitting);
    }
    let names = choices(&rows, name_of);
    let is_one_recipe = !["recipe", "key"].contains(&noun) && rows.iter().all(|row| row.is_same_recipe(rows[0]));
    let mut message = match is_one_recipe {
        true => {
            format!("`{}` has no {noun} `{wanted}`", rows[0].of_key().map_or(&*rows[0].recipe, |own| own.row.key.name))
        }
        false => format!("there is no {noun} `{wanted}`"),
    };
    let containing =
        || names.iter().filter(|name| name.contains(wanted)).min_by_key(|name| name.len()).map(String::as_str);
    if let Some(nearest) = suggest::nearest(wanted, names.iter().map(String::as_str)).or_else(containing) {
        message += &format!("; did you mean `{nearest}`?");
    }
    Err(Refusal::Call(match names.as_slice() {
        [] => format!("{message}\n  there are no {noun}s to choose from"),
        [only] => format!("{message}\n  the only {noun} is `{only}`"),
        _ => message + &listing(&format!("the {noun}s are "), &names),
    }))
}

/// In each family, a band that lists a concurrency comes before one that only spans it.
fn at_conc<'a, 'p>(rows: Vec<&'a Row<'p>>, conc: i64) -> Result<Vec<&'a Row<'p>>, Refusal> {
    let lists = |row: &Row| row.listed().any(|point| point == conc);
    // A key runs only the points that it lists.
    let spans = |row: &Row| {
        row.of_key().is_none() && row.range().is_some_and(|(lowest, highest)| (lowest..=highest).contains(&conc))
    };
    let mut fitting = Vec::new();
    for family in rows.chunk_by(|a, b| a.is_same_recipe(b) && (a.variant == b.variant || !a.is_source())) {
        let listing: IndexSet<_> = family.iter().filter(|row| lists(row)).map(|row| row.workload).collect();
        fitting.extend(family.iter().filter(|row| lists(row) || spans(row) && !listing.contains(&row.workload)));
    }
    if !fitting.is_empty() {
        return Ok(fitting);
    }
    let range = |row: &Row| match row.range()? {
        (lowest, highest) if lowest == highest => Some(lowest.to_string()),
        (lowest, highest) => Some(format!("{lowest} to {highest}")),
    };
    if rows.iter().all(|row| row.of_key().is_some()) {
        let listed = abridged(&points_of(&rows), CHOICES_NAMED, ", ");
        return Err(Refusal::Call(format!("no row lists concurrency {conc}\n  listed are {listed}")));
    }
    let mut sorted = rows;
    sorted.sort_by_key(|row| row.range());
    Err(Refusal::Call(match choices(&sorted, range).as_slice() {
        [] => format!("nothing here lists concurrencies, so `--conc {conc}` selects nothing"),
        ranges => format!("nothing covers concurrency {conc}\n  covered are {}", abridged(ranges, CHOICES_NAMED, ", ")),
    }))
}

fn points_of(rows: &[&Row]) -> Vec<i64> {
    rows.iter().flat_map(|row| row.listed()).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
