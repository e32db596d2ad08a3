//! Says how to choose, when more than one job fits.

use super::{
    CHOICES_NAMED, Refusal, band_name, choices, key_name, listing, points_of, row_number, variant_name, workload_name,
};
use crate::inspect::inventory::Row;
use crate::inspect::text::abridged;

/// What tells apart some rows, of which at least one is a key's.
fn ambiguous_in_keys(rows: &[&Row]) -> String {
    let keys = choices(rows, key_name);
    if keys.len() > 1 || rows.iter().any(|row| row.keys.is_empty()) {
        return listing("--key: ", &keys);
    }
    let files = choices(rows, |row| Some(row.of_key().map_or(&row.path, |own| &own.master).display().to_string()));
    if files.len() > 1 {
        return listing("a file: ", &files);
    }
    let mut text = String::new();
    for rows in rows.chunk_by(|a, b| row_number(a) == row_number(b)) {
        let (first, points) = (rows[0], points_of(rows));
        let about = [workload_name(first), first.jobs.first().map(|job| job.size())];
        let about: Vec<String> = about.into_iter().flatten().collect();
        text += &format!("\n  --row {}: {}", row_number(first).unwrap_or_default(), about.join(", "));
        if points.len() > 1 && first.lack().is_none() && (rows.len() > 1 || first.jobs.len() > 1) {
            text += &format!(", with --conc {}", abridged(&points, CHOICES_NAMED, " or "));
        } else if rows.len() > 1 {
            text += &listing("  with --variant: ", &choices(rows, variant_name));
        } else {
            text += &format!(", conc {}", abridged(&points, CHOICES_NAMED, " "));
        }
    }
    if let [why] = choices(rows, |row| Some(row.lack().map_or_else(String::new, |lack| lack.why.clone()))).as_slice()
        && !why.is_empty()
    {
        text += &format!("\n  for each row, {why}");
    }
    text
}

pub(super) fn ambiguous(rows: &[&Row], conc_may_help: bool) -> Refusal {
    let mut message = String::from("more than one job fits, so choose");
    if rows.iter().any(|row| row.of_key().is_some()) {
        return Refusal::Call(message + &ambiguous_in_keys(rows));
    }
    let recipes = choices(rows, |row| Some(row.recipe.to_string()));
    let files = choices(rows, |row| Some(row.path.display().to_string()));
    let ways = match (recipes.len(), files.len()) {
        (1, 1) => vec![
            ("--variant", choices(rows, variant_name)),
            ("--band", choices(rows, band_name)),
            ("--workload", choices(rows, workload_name)),
        ],
        _ if recipes.len() == 1 || rows.iter().all(|row| !row.is_source()) => vec![("a file", files)],
        _ => vec![("--recipe", recipes)],
    };
    for (way, names) in ways.iter().filter(|(_, names)| names.len() > 1) {
        message += &listing(&format!("{way}: "), names);
    }
    if conc_may_help && ways.iter().any(|(way, names)| *way == "--band" && names.len() > 1) {
        message += "\n  --conc also chooses the band that covers it";
    }
    Refusal::Call(message)
}
