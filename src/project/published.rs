//! Finds the JSON Schemas of the srt-slurm checkout that a file is in, or that its InferenceX tree holds.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value as Json;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{Files, Sources, Span, Unreadable, normalize};
use crate::inferencex::layout::MOVED_ROOT;
use crate::srt::Published;

const RECIPE: &str = "docs/schema/recipe.schema.json";
const CLUSTER: &str = "docs/schema/cluster.schema.json";
/// Where an InferenceX tree keeps its checkout.
const SUBMODULE: &str = "utils/srt-slurm";

#[derive(Default)]
pub(super) struct Checkouts {
    /// The schemas that hold in each folder seen so far, by its whole path.
    nearest: HashMap<PathBuf, Option<Arc<Published>>>,
    /// Warnings about the schemas that are no JSON.
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl Checkouts {
    /// The schemas of the nearest checkout at or above a folder.
    pub(super) fn load_for(
        &mut self,
        folder: &Path,
        files: &dyn Files,
        sources: &mut Sources,
    ) -> Result<Option<Arc<Published>>, Unreadable> {
        let here = env::current_dir().unwrap_or_default();
        let (whole, mut seen, mut found) = (normalize(&here.join(folder)), Vec::new(), None);
        for folder in whole.ancestors() {
            if let Some(known) = self.nearest.get(folder) {
                found = known.clone();
                break;
            }
            seen.push(folder.to_owned());
            let checkouts = [folder.to_owned(), folder.join(SUBMODULE), folder.join(MOVED_ROOT).join(SUBMODULE)];
            if let Some(checkout) = checkouts.iter().find(|checkout| files.is_file(&checkout.join(RECIPE))) {
                let checkout = checkout.strip_prefix(&here).unwrap_or(checkout);
                let recipe = self.read(&checkout.join(RECIPE), files, sources)?;
                found =
                    Some(Arc::new(Published { recipe, cluster: self.read(&checkout.join(CLUSTER), files, sources)? }));
                break;
            }
        }
        self.nearest.extend(seen.into_iter().map(|folder| (folder, found.clone())));
        Ok(found)
    }

    fn read(&mut self, path: &Path, files: &dyn Files, sources: &mut Sources) -> Result<Json, Unreadable> {
        if !files.is_file(path) {
            return Ok(Json::Null);
        }
        let bytes = files.bytes(path)?;
        let fault = match serde_json::from_slice(&bytes) {
            Ok(schema) => return Ok(schema),
            Err(fault) => fault,
        };
        let file = sources.add(path, bytes).unwrap_or_else(|fault| fault.span.file);
        let warning = RuleId::YamlSyntax.warning(Span::new(file, 0..0), format!("this is no JSON: {fault}"));
        self.diagnostics.push(warning.help("until it is restored, recipec knows only the fields of its own catalog"));
        Ok(Json::Null)
    }
}
