//! `.recipec-outputs`: what `build` wrote into a folder, and from which source. Only listed files are ever deleted.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::failure::Failure;
use crate::emit::portable;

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
    pub(crate) fn read(folder: &Path) -> Result<Self, Failure> {
        let path = folder.join(FILE_NAME);
        let damaged = |why: &dyn std::fmt::Display| {
            let path = path.display();
            Failure::Message(format!("cannot use {path}: {why}\nto start afresh, delete it and build with --force"))
        };
        if path.exists() && !path.is_file() {
            return Err(damaged(&"it is not a regular file"));
        }
        let stored: Stored = match std::fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?,
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(Self::default());
            }
            Err(error) => return Err(Failure::io("read", &path, &error)),
        };
        if stored.format != FORMAT {
            return Err(damaged(&format_args!("it has format {}, from a newer recipec", stored.format)));
        }
        let mut sources = BTreeMap::new();
        for (source, output) in
            stored.outputs.iter().flat_map(|(source, outputs)| outputs.iter().map(move |output| (source, output)))
        {
            if output.is_empty() || !Path::new(output).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(damaged(&format_args!("`{output}` is outside its folder")));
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
