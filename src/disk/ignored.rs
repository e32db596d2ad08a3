//! Which of the YAML files in a folder git ignores.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Disk, git};
use crate::base::source::{Files, is_yaml, normalize};

/// `files` were found in `folder`. The user named that folder, so rules that hide all its YAML do not count.
///
/// Outside a repository, as in an exported tree, only the `.gitignore` files in the folder and below it apply.
pub(super) fn yaml_among(files: &[PathBuf], folder: &Path) -> HashSet<PathBuf> {
    let (real, spelt) = (Disk.identity(folder), normalize(folder));
    let mut rules = Rules { top: top_of(&real).unwrap_or(&real).to_owned(), folders: HashMap::default() };
    let yaml: Vec<&PathBuf> = files.iter().filter(|path| is_yaml(path)).collect();
    if yaml.is_empty() {
        return HashSet::default();
    }
    if !is_top(&real) && rules.ignores(&real.join("any name.yaml"), false) {
        rules = Rules { top: real.clone(), folders: HashMap::from_iter([(real.clone(), Folder::default())]) };
    }
    // Git ignores no file that it tracks, whatever the rules say.
    let mut tracked: HashMap<PathBuf, HashSet<PathBuf>> = HashMap::default();
    let mut ignored = HashSet::default();
    for path in yaml {
        let Ok(real_path) = normalize(path).strip_prefix(&spelt).map(|below| real.join(below)) else { continue };
        if !rules.ignores(&real_path, false) {
            continue;
        }
        let is_tracked = top_of(&real_path).is_some_and(|top| {
            tracked.entry(top.to_owned()).or_insert_with(|| git::tracked_despite_rules(top)).contains(&real_path)
        });
        if !is_tracked {
            ignored.insert(path.clone());
        }
    }
    ignored
}

/// The top of the work tree that a real path lies in.
fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| is_top(folder))
}

fn is_top(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// The rules of each folder at or below `top`, read on first use. All paths are real.
struct Rules {
    top: PathBuf,
    folders: HashMap<PathBuf, Folder>,
}

#[derive(Default)]
struct Folder {
    /// The strongest first.
    rules: Vec<Gitignore>,
    /// It is a repository of its own, which the rules of the one around it do not enter.
    is_top: bool,
    is_ignored: bool,
}

impl Rules {
    fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        let Some(parent) = path.parent().filter(|_| path != self.top) else { return false };
        if self.read(parent).is_ignored {
            return true;
        }
        for folder in parent.ancestors().map_while(|folder| self.folders.get(folder)) {
            let mut matches = folder.rules.iter().map(|rules| rules.matched(path, is_folder));
            if let Some(found) = matches.find(|found| !found.is_none()) {
                return matches!(found, Match::Ignore(_));
            }
            if folder.is_top {
                break;
            }
        }
        false
    }

    /// Reads a folder's rules, after those of the folders above it.
    fn read(&mut self, path: &Path) -> &Folder {
        if !self.folders.contains_key(path) {
            let mut folder = Folder { rules: Vec::new(), is_top: is_top(path), is_ignored: self.ignores(path, true) };
            let mut files = vec![path.join(".gitignore")];
            if folder.is_top {
                files.extend(git::exclude_files(path));
            }
            for file in files.into_iter().filter(|file| !folder.is_ignored && file.is_file()) {
                let mut builder = GitignoreBuilder::new(path);
                // Git passes over a line that is no pattern, and so does the builder.
                for line in String::from_utf8_lossy(&Disk.read(&file).unwrap_or_default()).lines() {
                    let _ = builder.add_line(None, line.trim_start_matches('\u{FEFF}'));
                }
                folder.rules.extend(builder.build());
            }
            self.folders.insert(path.to_owned(), folder);
        }
        &self.folders[path]
    }
}
