//! Turns srt-slurm YAML into source, one file for each folder, and proves that it builds back to the same jobs.
//!
//! `describe` states each job as settings, `family` and `factor` find what the jobs of a folder share, `print` writes
//! the source, and `prove` builds it in memory and compares.

mod comments;
mod compare;
mod describe;
mod factor;
mod family;
mod folder;
pub(crate) mod keys;
mod literal;
mod names;
mod original;
mod print;
mod prove;
mod setting;
mod sweep;

pub(crate) use names::{is_free, slug};

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::base::diagnostic::Diagnostic;
use crate::base::source::{FileId, Sources};
use crate::emit;
use crate::engine::Origin;
use crate::project::config;
use crate::srt::{FileKind, Schema};
use folder::Job;
use original::Original;

#[derive(Default)]
pub(crate) struct Imported {
    /// What to write, relative to the folder for the source.
    pub(crate) files: Vec<(PathBuf, String)>,
    pub(crate) jobs: usize,
    pub(crate) originals: usize,
    pub(crate) original_bytes: usize,
    pub(crate) warnings: Vec<Diagnostic>,
    /// Why source cannot stand for a file. All else here is without those files.
    pub(crate) refusals: Vec<Diagnostic>,
    /// These three are lines for a report: YAML that gives no job, each file with the errors that its source allows,
    /// and each selector with the file that replaces it.
    pub(crate) passed_over: Vec<String>,
    pub(crate) allowed: Vec<String>,
    pub(crate) replaced: Vec<String>,
}

/// Imports files, each given with its path below the root of a tree named `tree`.
///
/// It fails only if files were refused and none is left.
///
/// `schema` is that of a `recipec.toml` that the source's folder has already. Without one, one is written, which
/// builds back into `origin`: the tree, from the source's folder.
pub(crate) fn import(
    sources: &Sources,
    files: Vec<(FileId, PathBuf)>,
    tree: &str,
    origin: &Path,
    schema: Option<Schema>,
) -> Result<Imported, Vec<Diagnostic>> {
    let mut neighbours: BTreeMap<PathBuf, Vec<String>> = BTreeMap::new();
    for (_, relative) in &files {
        let stem = relative.file_stem().unwrap_or_default().to_string_lossy();
        neighbours.entry(folder_of(relative)).or_default().push(stem.into());
    }
    let read = |(file, relative)| (file, Original::read(sources.file(file), relative));
    let (mut imported, mut paths) = (Imported::default(), foldhash::HashSet::default());
    let mut folders: BTreeMap<PathBuf, Vec<Original>> = BTreeMap::new();
    for (file, original) in files.into_par_iter().map(read).collect::<Vec<_>>() {
        let mut pass_over = |why| imported.passed_over.push(format!("{}: {why}", sources.file(file).path.display()));
        match original {
            Ok(None) => pass_over("not an srt-slurm recipe"),
            Ok(Some(original)) if original.jobs.is_empty() => pass_over("srtctl runs no job from it"),
            Ok(Some(original)) if original.jobs.iter().all(|job| job.deployment.origin == Origin::Fragment) => {
                pass_over("a fragment, whose model and benchmark a launcher adds");
            }
            Ok(Some(original)) if !paths.insert(original.relative.to_string_lossy().to_lowercase()) => {
                let cause = "another file's path differs from its own only in case, and `build` writes no such pair";
                imported.refusals.push(describe::refusal(original.jobs[0].deployment.span, cause).help("rename it"));
            }
            Ok(Some(original)) => folders.entry(folder_of(&original.relative)).or_default().push(original),
            Err(fault) => imported.refusals.push(fault),
        }
    }

    let schema = schema.unwrap_or_else(|| {
        let schema = usual_schema(folders.values().flatten());
        imported.files.push((config::FILE_NAME.into(), settings(schema, origin)));
        schema
    });
    let proofs: Vec<_> =
        folders.par_iter().map(|(folder, originals)| prove::folder(originals, &neighbours[folder], schema)).collect();
    for (folder, (proof, mut refusals)) in folders.keys().zip(proofs) {
        imported.refusals.append(&mut refusals);
        let Some(mut proof) = proof else { continue };
        let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or(tree);
        // A hidden file would not be built.
        let name = Some(name.trim_start_matches('.')).filter(|name| !name.is_empty()).unwrap_or("recipes");
        imported.files.push((folder.join(format!("{name}.recipe")), proof.source));
        imported.warnings.append(&mut proof.warnings);
        for jobs in proof.jobs.chunk_by(Job::shares_file_with) {
            imported.record(jobs[0].original, jobs);
        }
    }
    if imported.jobs == 0 && !imported.refusals.is_empty() { Err(imported.refusals) } else { Ok(imported) }
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(Path::new("")).into()
}

impl Imported {
    fn record(&mut self, original: &Original, jobs: &[Job]) {
        let path = original.file.path.display();
        self.jobs += jobs.len();
        self.originals += 1;
        self.original_bytes += original.file.text.len();
        self.warnings.extend(original.warnings.iter().cloned());

        let mut rules: Vec<&str> = jobs.iter().flat_map(|job| &job.allowed).copied().collect();
        rules.sort_unstable();
        rules.dedup();
        self.allowed.extend((!rules.is_empty()).then(|| format!("{path}: {}", rules.join(", "))));

        let built = |job: &Job| original.relative.with_file_name(&job.file).display().to_string();
        match (original.kind, jobs) {
            (FileKind::Plain, _) => {}
            (FileKind::Sweep, [first, _, ..]) => {
                self.replaced.push(format!("{path} -> {} and {} more", built(first), jobs.len() - 1));
            }
            (FileKind::Sweep, _) => self.replaced.extend(jobs.iter().map(|job| format!("{path} -> {}", built(job)))),
            (FileKind::Override, _) => {
                self.replaced
                    .extend(jobs.iter().map(|job| format!("{path}:{} -> {}", job.variant.selector(), built(job))));
            }
        }
    }
}

/// The schema of most files. The others state their own.
fn usual_schema<'a>(originals: impl Iterator<Item = &'a Original<'a>>) -> Schema {
    let lead = originals.map(|original| if original.jobs[0].deployment.target.schema == Schema::V1 { 1 } else { -1 });
    if lead.sum::<i64>() > 0 { Schema::V1 } else { Schema::V2 }
}

fn version(schema: Schema) -> &'static str {
    if schema == Schema::V1 { "1" } else { "2" }
}

fn settings(schema: Schema, origin: &Path) -> String {
    format!(
        "# The layout of the imported files. A release, such as \"1.0.53\", may be given too.\n\
         srt-slurm = \"{}\"\n\
         # Where the files came from, and where `recipec build` writes them.\n\
         yaml-into = {}\n\n\
         # What `recipec build -o DIR` writes, and where below DIR.\n\
         [outputs]\n\
         srt-slurm = \"srt-slurm\"\n\
         launch = false\n\
         inferencex = false\n",
        version(schema),
        toml_path(origin)
    )
}

fn toml_path(path: &Path) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04X}", u32::from(c)),
        _ => c.into(),
    };
    let text: String = emit::portable(path).chars().map(escape).collect();
    format!("\"{}\"", if text.is_empty() { "." } else { &text })
}
