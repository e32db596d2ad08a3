//! `.recipec-outputs`: what `build` wrote into a folder, and from which source. Only listed files are ever deleted.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::base::source::{FileId, Files, Sources};
use crate::emit::portable;
use crate::inferencex::layout::MASTERS;

pub(crate) const FILE_NAME: &str = ".recipec-outputs";

/// Raised when a reader of the previous format would get it wrong.
const FORMAT: u32 = 1;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Manifest {
    /// Each output, relative to the folder, with its source, relative to the folder as well.
    pub(crate) sources: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// The outputs of each source.
    #[serde(default)]
    outputs: BTreeMap<String, Vec<String>>,
}

impl Manifest {
    /// The error says what is wrong with the file.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let stored: Stored = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        if stored.format != FORMAT {
            return Err(format!("it has format {}, from a newer recipec", stored.format));
        }
        let mut sources = BTreeMap::new();
        for (source, output) in
            stored.outputs.iter().flat_map(|(source, outputs)| outputs.iter().map(move |output| (source, output)))
        {
            if output.is_empty() || !Path::new(output).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(format!("`{output}` is outside its folder"));
            }
            sources.insert(output.into(), source.into());
        }
        Ok(Self { sources })
    }

    pub(crate) fn to_json(&self) -> String {
        let mut outputs = BTreeMap::<String, Vec<String>>::new();
        self.sources
            .iter()
            .for_each(|(output, source)| outputs.entry(portable(source)).or_default().push(portable(output)));
        serde_json::to_string_pretty(&Stored { format: FORMAT, outputs }).expect("strings always serialize") + "\n"
    }
}

/// The manifest of each real folder that was asked about, if it has one.
#[derive(Default)]
pub(super) struct Manifests(HashMap<PathBuf, Option<Result<Manifest, String>>>);

impl Manifests {
    /// A file is the output of `build` only if it has the header and is listed. A copy of one is the user's.
    pub(super) fn mark_if_unlisted(&mut self, id: FileId, sources: &mut Sources, files: &dyn Files) {
        let file = sources.file(id);
        // A master is never listed, as it may hold entries that people wrote.
        let is_master = || MASTERS.iter().any(|master| file.path.ends_with(master));
        if file.is_generated() && !is_master() && !self.lists(&files.identity(&file.path), files) {
            sources.mark_unlisted(id);
        }
    }

    fn lists(&mut self, real_path: &Path, files: &dyn Files) -> bool {
        real_path.ancestors().skip(1).any(|folder| {
            let read = || files.read(&folder.join(FILE_NAME)).ok().map(|bytes| Manifest::parse(&bytes));
            match self.0.entry(folder.to_owned()).or_insert_with(read) {
                Some(Ok(manifest)) => real_path.strip_prefix(folder).is_ok_and(|it| manifest.sources.contains_key(it)),
                // `build` reports a damaged list. Until it is mended, the header decides.
                Some(Err(_)) => true,
                None => false,
            }
        })
    }
}
