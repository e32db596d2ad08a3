//! Finds result files and reads them. A fault of one file or row hides no other.

mod client;
mod job_folder;
mod json;
mod name;
mod record;
mod row;
mod table;

use std::fmt;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
pub(super) use job_folder::JobFolder;
use rayon::prelude::*;

use self::client::ClientResult;
use self::name::Name;
use self::record::Record;
use super::measurement::{Measurement, Place};
use crate::base::source::{Files, PathTest, normalize};
use crate::base::value::Text;

const ROLLUP: &str = "benchmark-rollup";
const GZIP_MARK: [u8; 2] = [0x1f, 0x8b];

/// Results are too large to be read whole, and lie in folders that a project leaves out.
pub(crate) trait ResultFiles: Files {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>>;

    /// The wanted files below a folder, sorted, and each folder that cannot be listed.
    fn files_below(&self, folder: &Path, wanted: PathTest) -> Vec<PathBuf>;

    /// The files of the folder itself, sorted.
    fn files_in(&self, folder: &Path) -> Vec<PathBuf>;

    /// For each line of a recipe, the day of its last change if that is since a day. It is empty if not committed yet.
    fn line_dates(&self, path: &Path, since: &str) -> Vec<Option<Text>>;
}

#[derive(Default)]
pub(crate) struct Results {
    pub(crate) measurements: Vec<Measurement>,
    pub(crate) faults: Vec<Fault>,
}

/// Why a file, or one row of it, gives no point.
pub(crate) struct Fault {
    pub(super) place: Place,
    pub(super) cause: String,
    /// The system refused to give the file.
    pub(crate) is_unreadable: bool,
}

struct Input {
    path: PathBuf,
    /// Without links, so that its folders have names.
    identity: PathBuf,
    /// The user named it, so it is a fault if it holds no result.
    is_named: bool,
}

/// What one file holds.
#[derive(Default)]
struct Content {
    rows: Vec<Measurement>,
    of_clients: Vec<ClientResult>,
    faults: Vec<Fault>,
}

pub(crate) fn read(paths: &[PathBuf], files: &dyn ResultFiles) -> Results {
    let (inputs, mut all) = (find(paths, files), Content::default());
    let mut jobs: HashMap<&Path, Option<Arc<JobFolder>>> = HashMap::default();
    for input in inputs.iter().filter(|input| input.is_of_job()) {
        let around = || JobFolder::around(input.folder(), files, &mut all.faults).map(Arc::new);
        jobs.entry(input.folder()).or_insert_with(around);
    }
    let job_of = |input: &Input| jobs.get(input.folder()).filter(|_| input.is_of_job()).cloned().flatten();
    let contents: Vec<Content> = inputs.par_iter().map(|input| input.read(job_of(input), files)).collect();
    for mut content in contents {
        all.rows.append(&mut content.rows);
        all.of_clients.append(&mut content.of_clients);
        all.faults.append(&mut content.faults);
    }
    all.merged()
}

fn find(paths: &[PathBuf], files: &dyn ResultFiles) -> Vec<Input> {
    let mut inputs = Vec::new();
    for path in paths {
        let is_named = !files.is_folder(path);
        let found = if is_named { vec![path.clone()] } else { files.files_below(path, &|path| format(path).is_some()) };
        for path in found {
            let folder = files.identity(path.parent().unwrap_or(&path));
            let identity = folder.join(path.file_name().unwrap_or_default());
            inputs.push(Input { path: normalize(&path), identity, is_named });
        }
    }
    let mut seen = HashSet::default();
    inputs.retain(|input| seen.insert(input.identity.clone()));

    // A rollup says less than the results that it was made from, and its JSON less than its CSV.
    let of_clients = inputs.iter().filter(|input| input.is_of_job() && !input.is_rollup());
    let with_results: HashSet<PathBuf> =
        of_clients.filter_map(|it| Some(it.identity.parent()?.parent()?.into())).collect();
    inputs.retain(|input| {
        let has_table = format(&input.path) == Some("json") && seen.contains(&input.identity.with_extension("csv"));
        !input.is_rollup() || !(has_table || input.identity.parent().is_some_and(|logs| with_results.contains(logs)))
    });
    inputs
}

/// The format that a file's name promises.
fn format(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
        "json" | "jsonl" => Some("json"),
        "csv" | "tsv" => Some("csv"),
        _ => None,
    }
}

impl Input {
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn name(&self) -> Name {
        let last =
            |path: Option<&Path>| path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
        Name::new(&last(Some(&self.identity)), &last(self.identity.parent()))
    }

    fn is_rollup(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(ROLLUP))
    }

    /// Whether it lies where srt-slurm puts results.
    fn is_of_job(&self) -> bool {
        let folder = self.name().folder;
        self.is_rollup() || folder.starts_with("sa-bench") || folder.contains("_isl_")
    }

    fn read(&self, job: Option<Arc<JobFolder>>, files: &dyn ResultFiles) -> Content {
        let (name, file) = (self.name(), Place { file: self.path.display().to_string().into(), line: 0 });
        let mut content = Content::default();
        let mut take = |record: Record| content.add(&record, &name, &job, file.at(record.line));
        let outcome = match text_of(&self.path, files) {
            Err(error) => Err(Fault::unreadable(&self.path, &error)),
            Ok(text) => self.records(text, &mut take).map_err(|(line, cause)| Fault::new(file.at(line), cause)),
        };
        // The rows before the damage would pass for a whole curve, so none is kept.
        if let Err(fault) = outcome {
            return Content { faults: vec![fault], ..Content::default() };
        }
        let is_expected = self.is_named
            || self.is_rollup()
            || name.stem.starts_with("agg_")
            || name.number("concurrency").is_some() && self.is_of_job();
        if is_expected && content.rows.is_empty() && content.of_clients.is_empty() && content.faults.is_empty() {
            let cause = match self.is_rollup() {
                true => "this rollup has no medians and no GPUs: give its job's folder, or the rollup's CSV",
                false if job_folder::is_submission(&self.path) => "it holds no result: give its job's folder",
                false => "it holds no result: no row has a concurrency and a throughput",
            };
            content.faults.push(Fault::new(file, cause.into()));
        }
        content
    }

    fn records(&self, mut text: impl BufRead, take: &mut dyn FnMut(Record)) -> Result<(), (usize, String)> {
        let start = text.fill_buf().map_err(|error| (0, error.to_string()))?.trim_ascii_start();
        match format(&self.path) {
            _ if start.starts_with(b"PK\x03\x04") => Err((0, "it is a zip file: unpack it, or save it as CSV".into())),
            Some("json") if start.is_empty() => Err((0, "the file is empty".into())),
            Some("json") => json::read(&mut text, take),
            None if start.starts_with(b"[") || start.starts_with(b"{") => json::read(&mut text, take),
            _ => table::read(&mut text, take),
        }
    }
}

/// A file's content as UTF-8, unpacked if it is gzipped.
fn text_of(path: &Path, files: &dyn ResultFiles) -> io::Result<impl BufRead> {
    let mut file = io::BufReader::new(files.open(path)?);
    let is_packed = file.fill_buf()?.starts_with(&GZIP_MARK);
    let bytes: Box<dyn Read> =
        if is_packed { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    Ok(io::BufReader::new(decoder.utf8_passthru(true).strip_bom(true).build(bytes)))
}

impl Content {
    /// Passes over a record that is no result, as most files of a job's folder are.
    fn add(&mut self, record: &Record, name: &Name, job: &Option<Arc<JobFolder>>, place: Place) {
        let is_row = record.has("tput_per_gpu") || record.has("conc") && record.has("hardware");
        let others_have_hardware = self.rows.first().is_some_and(|first| !first.series.hardware.is_empty());
        let outcome = if is_row && others_have_hardware && !record.has("hardware") {
            Err("the row names no hardware as the others do, so it may be their total".into())
        } else if is_row {
            row::read(record, name, place.clone()).map(|row| self.rows.push(row))
        } else if record.has("total_token_throughput")
            || record.has("median_tpot_ms")
            || record.has("completed") && record.has("num_prompts")
        {
            ClientResult::read(record, name, job.clone(), place.clone()).map(|result| self.of_clients.push(result))
        } else if self.rows.is_empty() || record.cells.is_empty() {
            Ok(())
        } else {
            Err("the row has no concurrency and no throughput".into())
        };
        self.faults.extend(outcome.err().map(|cause| Fault::new(place, cause)));
    }

    /// One measurement for each result. CI saves each three times: as the client's file, as a row, and among all rows.
    fn merged(self) -> Results {
        let Self { mut rows, of_clients, mut faults } = self;
        let mut of_ci: HashMap<_, Vec<usize>> = HashMap::default();
        for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.run.is_none()) {
            of_ci.entry(row.figures.identity()).or_default().push(at);
        }
        for result in of_clients {
            if let Some(same) = of_ci.get(&result.figures.identity()) {
                same.iter().for_each(|at| rows[*at].figures = result.figures.clone());
                continue;
            }
            let place = result.place.clone();
            match result.into_measurement() {
                Ok(measurement) => rows.push(measurement),
                Err(cause) => faults.push(Fault::new(place, cause.into())),
            }
        }
        let mut seen = HashSet::default();
        rows.retain(|it| {
            let figures = (it.figures.identity(), it.tokens_per_gpu.to_bits(), it.figures.time.clone());
            seen.insert((figures, it.series.clone(), it.layout.name(), it.run.clone()))
        });
        Results { measurements: rows, faults }
    }
}

impl Fault {
    /// Whether both are in one file.
    pub(crate) fn is_beside(&self, other: &Fault) -> bool {
        self.place.file == other.place.file
    }

    fn new(place: Place, cause: String) -> Self {
        Self { place, cause, is_unreadable: false }
    }

    fn of_file(path: &Path, cause: String) -> Self {
        Self::new(Place { file: path.display().to_string().into(), line: 0 }, cause)
    }

    fn unreadable(path: &Path, error: &io::Error) -> Self {
        Self { is_unreadable: true, ..Self::of_file(path, format!("it cannot be read: {error}")) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.cause)
    }
}
