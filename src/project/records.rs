//! What srtctl keeps of a past run. It tells what a job ran, so no command may edit it.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::base::source::{Files, is_yaml};

/// Remembers which folders are those of runs.
#[derive(Default)]
pub(crate) struct Records(HashMap<PathBuf, bool>);

impl Records {
    /// Whether a path is a lock file, or YAML in the folder of a run or in its `logs`.
    pub(crate) fn has(&mut self, path: &Path, files: &dyn Files) -> bool {
        let Some(folder) = path.parent().filter(|_| is_yaml(path)) else { return false };
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().ends_with(b".lock.yaml")) {
            return true;
        }
        if let Some(known) = self.0.get(folder) {
            return *known;
        }
        let real = files.identity(folder);
        let above_logs = real.ancestors().filter(|above| above.ends_with("logs")).filter_map(Path::parent);
        let is_of_run = [real.as_path()].into_iter().chain(above_logs).any(|folder| is_run(folder, files));
        *self.0.entry(folder.to_owned()).or_insert(is_of_run)
    }
}

/// The cluster's settings may put these anywhere, so they are known by what they hold.
fn is_run(folder: &Path, files: &dyn Files) -> bool {
    let has = |name: &str| files.is_file(&folder.join(name));
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_job_id = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit());
    if is_job_id || has("config.yaml") {
        let is_in_outputs = is_job_id && folder.parent().is_some_and(|above| above.ends_with("outputs"));
        if is_in_outputs || has("sbatch_script.sh") || has("recipe.lock.yaml") {
            return true;
        }
    }
    // A dry run of a sweep writes `dry-runs/NAME_sweep_TIME/`, with a folder for each job.
    let is_dry_run = |folder: &Path| {
        folder.parent().is_some_and(|above| above.ends_with("dry-runs"))
            && folder.file_name().is_some_and(|name| name.to_string_lossy().contains("_sweep_"))
    };
    (is_job_id && has(&format!("{name}.json"))) || folder.ancestors().take(2).any(is_dry_run)
}
