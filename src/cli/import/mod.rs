//! `recipec import`.

mod keys;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::{Failure, Outcome, Status, terminal};
use crate::base::diagnostic::{self, Diagnostic, Severity};
use crate::base::source::{Files, Sources, is_source, is_yaml, normalize, or_current, shown_folder};
use crate::base::wording::counted;
use crate::disk::transaction::{self, Transaction};
use crate::disk::{self, Disk};
use crate::emit::shell;
use crate::import::{self, Imported};
use crate::project::config::{self, Config, WriteBack};
use crate::project::{Inputs, Search, Wanted, tree};
use crate::srt::Schema;

/// Turn srt-slurm YAML or InferenceX keys into .recipe source that builds back to the same jobs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec import recipes/ -o source              Write one .recipe file for each folder of YAML
  recipec import . --key 'dsr1-*' -o source      In InferenceX: take these master keys with their recipes
  recipec build source --force                   Replace the originals with what the source builds")]
pub(super) struct Args {
    /// srt-slurm YAML and folders. With --key, an InferenceX checkout
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The folder for the source. No file in it is ever overwritten
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Import this master key with its recipes; `*` stands for any text. May be repeated
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// If some files or keys cannot be imported, list them and import the others
    #[arg(long)]
    keep_going: bool,
}

pub(super) fn run(args: Args) -> Outcome {
    if !args.keys.is_empty() {
        return keys::run(&args);
    }
    let mut sources = Sources::default();
    let projects = Inputs::find_each(&args.paths, Search::of(Wanted::Yaml, None), &Disk)?;
    terminal::note(&Inputs::passed_over_by(&projects).note());
    let root = common_folder(&args.paths);
    let (mut files, mut faults) = (Vec::new(), Vec::new());
    for input in projects.iter().flat_map(|inputs| &inputs.files) {
        if !is_yaml(&input.path) {
            return Err(Failure::Message(input.is_not("a .yaml or .yml file")));
        }
        let real = folder_of(&input.path).join(input.path.file_name().unwrap_or_default());
        match sources.add(&input.path, Disk.bytes(&input.path)?) {
            Ok(file) => files.push((file, real.strip_prefix(&root).unwrap_or(&real).to_owned())),
            Err(fault) => faults.push(fault),
        }
    }

    let kept = Config::read(&args.output, &Disk)?;
    let output = real_folder(&args.output);
    let way_back = WayBack::of(kept.as_ref(), &output, &root);
    let schema = kept.map(|config| config.target.map_or(Schema::V2, |target| target.schema));

    let tree = root.file_name().and_then(|name| name.to_str()).unwrap_or("recipes");
    let mut imported = import::import(&sources, files, tree, &disk::relative(&root, &output), schema)
        .unwrap_or_else(|refusals| Imported { refusals, ..Imported::default() });
    faults.append(&mut imported.refusals);
    let refused: BTreeSet<String> =
        faults.iter().map(|fault| sources.file(fault.span.file).path.display().to_string()).collect();
    if !faults.is_empty() && (!args.keep_going || imported.jobs == 0) {
        return refuse(faults, refused.len(), imported.originals, &sources);
    }
    faults.iter_mut().for_each(|fault| fault.severity = Severity::Warning);
    faults.append(&mut imported.warnings);
    terminal::diagnostics(&diagnostic::merge(faults), &sources);
    if imported.jobs == 0 {
        let reasons: String = imported.passed_over.iter().map(|line| format!("\n  {line}")).collect();
        terminal::note(&format!("error: found no srt-slurm job to import, so nothing was written{reasons}"));
        if let Some(tree) = tree::above(&args.paths[0], &Disk) {
            let (tree, output) = (word(or_current(&tree)), word(&args.output));
            terminal::note(&format!("to import by master key, run: recipec import {tree} --key 'KEY' -o {output}"));
        }
        return Ok(Status::Findings);
    }

    write(&imported.files, &args.output)?;
    let root = spelt(&root, &args.paths);
    terminal::print_lines(&report(&imported, &Vec::from_iter(refused), &args.output, &root, way_back))?;
    Ok(Status::Success)
}

fn write(files: &[(PathBuf, String)], folder: &Path) -> Result<(), Failure> {
    transaction::refuse_links(folder, files.iter().filter_map(|(path, _)| path.parent()))?;
    let (mut transaction, mut taken) = (Transaction::default(), Vec::new());
    for (path, text) in files {
        let path = folder.join(path);
        // A file that is right already, as after an import that was killed, is no obstacle.
        if path.symlink_metadata().is_err() {
            transaction.create(&path, text.as_bytes())?;
        } else if !Disk.read(&path).is_ok_and(|bytes| bytes == text.as_bytes()) {
            taken.push(format!("{} exists already", path.display()));
        }
    }
    if !taken.is_empty() {
        let advice = "nothing was written: `import` never overwrites a file, so give `-o` another folder";
        return Err(Failure::Message(format!("{}\n{advice}", taken.join("\nerror: "))));
    }
    transaction.commit()
}

fn refuse(faults: Vec<Diagnostic>, refused: usize, others: usize, sources: &Sources) -> Outcome {
    terminal::diagnostics(&diagnostic::merge(faults), sources);
    let way_on = match others {
        0 => String::new(),
        _ => format!("\nadd `--keep-going` to import the other {} and keep the rest as YAML", counted(others, "file")),
    };
    terminal::note(&format!("nothing was written, as {} cannot be imported{way_on}", counted(refused, "file")));
    Ok(Status::Findings)
}

/// A folder itself, or the one that holds a file.
fn folder_of(path: &Path) -> PathBuf {
    Disk.identity(if path.is_dir() { path } else { path.parent().unwrap_or(path) })
}

/// The root of the imported tree: the deepest folder that holds every PATH.
fn common_folder(paths: &[PathBuf]) -> PathBuf {
    let shared = |one: PathBuf, other: PathBuf| {
        one.ancestors().find(|ancestor| other.starts_with(ancestor)).map(Path::to_owned).unwrap_or_default()
    };
    paths.iter().map(|path| folder_of(path)).reduce(shared).unwrap_or_default()
}

/// The root as the user would write it.
fn spelt(root: &Path, paths: &[PathBuf]) -> PathBuf {
    let written = paths.iter().flat_map(|path| path.ancestors()).find(|folder| Disk.identity(folder) == root);
    written.map_or(root, |folder| if folder.as_os_str().is_empty() { Path::new(".") } else { folder }).to_owned()
}

/// Where the `recipec.toml` of the source sends a plain `build`.
#[derive(Clone, Copy)]
enum WayBack {
    /// To where the files came from.
    Configured,
    /// To where those of an earlier import came from.
    Elsewhere,
    None,
}

impl WayBack {
    /// `kept` is the file that the source's folder had already. Both folders are real paths.
    fn of(kept: Option<&Config>, output: &Path, origin: &Path) -> Self {
        let Some(config) = kept else { return Self::Configured };
        match &config.write_back {
            Some(WriteBack::Yaml(folder) | WriteBack::Tree(folder)) if config.output_folder.is_none() => {
                let is_origin = Disk.identity(&normalize(&output.join(folder))) == origin;
                if is_origin { Self::Configured } else { Self::Elsewhere }
            }
            _ => Self::None,
        }
    }
}

/// The real path of a folder that may not exist yet.
fn real_folder(folder: &Path) -> PathBuf {
    let existing = folder.ancestors().find(|above| above.is_dir()).unwrap_or(Path::new(""));
    normalize(&Disk.identity(existing).join(folder.strip_prefix(existing).unwrap_or(folder)))
}

/// A path as a word of a command line.
fn word(path: &Path) -> String {
    shell::quote(&path.to_string_lossy())
}

/// Each list that is not empty, under its title.
fn lists(titled: &[(&str, &[String])]) -> String {
    let filled = titled.iter().filter(|(_, lines)| !lines.is_empty());
    filled.map(|(title, lines)| format!("{title}\n  {}\n\n", lines.join("\n  "))).collect()
}

fn report(imported: &Imported, refused: &[String], output: &Path, root: &Path, way_back: WayBack) -> String {
    let mut text = lists(&[
        ("Passed over:", imported.passed_over.as_slice()),
        ("These files cannot be imported, so keep them as YAML:", refused),
        (
            "These files had errors already. Each is now an `allow RULE, \"imported\"`, to be fixed and removed:",
            &imported.allowed,
        ),
        ("Override and sweep files become plain files:", &imported.replaced),
    ]);
    let source = imported.files.iter().filter(|(path, _)| is_source(path));
    let (count, bytes) = source.fold((0, 0), |(count, bytes), (_, text)| (count + 1, bytes + text.len()));
    let _ = writeln!(
        text,
        "Imported {} from {} into {} in {}, at {}% of the size. Each builds back the same.\n",
        counted(imported.jobs, "job"),
        counted(imported.originals, "YAML file"),
        counted(count, "source file"),
        output.display(),
        (100 * bytes).div_ceil(imported.original_bytes.max(1)),
    );
    let (source, settings) = (word(output), output.join(config::FILE_NAME));
    let _ = match way_back {
        WayBack::Configured => writeln!(
            text,
            "Next, replace the YAML in {} with what the source builds:\n  recipec build {source} --force\n\
             After that, edit the source and run `recipec build {source}`.",
            shown_folder(root)
        ),
        WayBack::Elsewhere => writeln!(
            text,
            "{} was there already, and builds into another folder than {}.\n\
             For these files to go back where they came from, remove their source and import them with another `-o`.",
            settings.display(),
            shown_folder(root)
        ),
        WayBack::None => writeln!(
            text,
            "To build them:\n  recipec build {source}\n\
             To build back into the original tree, set `srt-slurm = \".\"` under [outputs] in {}, then run:\n  \
             recipec build {source} -o {} --force",
            settings.display(),
            word(root),
        ),
    };
    if !imported.replaced.is_empty() && !matches!(way_back, WayBack::Elsewhere) {
        text += "Once it is built, remove the override and sweep files listed above.\n";
    }
    text
}
