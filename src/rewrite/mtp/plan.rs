//! The twins of the files that were named, each checked against its project before anything is written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{Request, SUFFIX, Twin, refusal, source, yaml};
use crate::base::diagnostic::Diagnostic;
use crate::base::failure::Failure;
use crate::base::source::{FileId, Files, PathTest, Sources, Span};
use crate::base::wording::counted;
use crate::engine::Origin;
use crate::inferencex::RowJob;
use crate::project::{Edited, InputFile, Inputs, Overlay, Project, Report, YamlFile};

const WITHOUT_ROW: &str = "a fragment names no model and no image, so the twin was made for the newest release and not \
                           checked for MTP layers; in its tree, `recipec mtp --key KEY` does both";

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) sources: Sources,
    pub(crate) accepted: Vec<Accepted>,
    /// The reasons to refuse files, and the warnings that the baselines of the others do not have.
    pub(crate) diagnostics: Vec<Diagnostic>,
}

pub(crate) struct Accepted {
    pub(crate) baseline: FileId,
    /// The new file of a YAML twin. Source gains its twins in place.
    pub(crate) path: Option<PathBuf>,
    pub(crate) twin: Twin,
}

impl Plan {
    /// YAML twins go into `folder`, or else beside their baselines. `exists` tells whether a path is taken.
    pub(crate) fn new(
        inputs: &Inputs,
        request: &Request,
        folder: Option<&Path>,
        exists: PathTest,
        files: &dyn Files,
    ) -> Result<Self, Failure> {
        let (mut plan, mut in_source, mut taken) = (Self::default(), Vec::new(), BTreeSet::new());
        for input in &inputs.files {
            let project = Project::read(inputs.with_files(vec![input.clone()]), files, &plan.sources).complete()?;
            plan.sources = project.sources.clone();
            if let Some(&baseline) = project.program.root_files.first() {
                match source::twin(&project, project.sources.file(baseline), request, files) {
                    Ok((twin, None)) => in_source.push(Accepted { baseline, path: None, twin }),
                    Ok((twin, Some(errors))) => _ = plan.accept(vec![Accepted { baseline, path: None, twin }], errors),
                    Err(reasons) => plan.diagnostics.extend(reasons),
                }
            } else {
                let mut claim = |path: &Path| !exists(path) && taken.insert(files.identity(path));
                let added = plan.add_yaml(&project, input, request, twin_path(&input.path, folder), &mut claim);
                plan.diagnostics.extend(added.err());
            }
        }
        plan.add_source(inputs, in_source, &mut Overlay::new(), files);
        plan.accepted.sort_by_key(|twin| twin.baseline);
        Ok(plan)
    }

    /// Each check compiles the whole project, so twins are tried together, and in halves only if that fails.
    ///
    /// `made` holds the edits that were accepted, since two twins may be sound alone and clash together.
    fn add_source(&mut self, inputs: &Inputs, mut twins: Vec<Accepted>, made: &mut Overlay, files: &dyn Files) {
        let mut edits = Overlay::new();
        for Accepted { baseline, twin, .. } in &twins {
            let file = self.sources.file(*baseline);
            edits.insert(file.path.clone(), file.encoding.encode(&twin.text));
        }
        let new = inputs.check_edit(&edits, &Edited::new(made, files), &self.sources);
        if twins.len() > 1 && new.errors().next().is_some() {
            let later = twins.split_off(twins.len() / 2);
            self.add_source(inputs, twins, made, files);
            self.add_source(inputs, later, made, files);
        } else if self.accept(twins, new) {
            made.append(&mut edits);
        }
    }

    /// Nothing reads a new YAML file, so only the twin itself is compared with its baseline.
    fn add_yaml(
        &mut self,
        project: &Project,
        input: &InputFile,
        request: &Request,
        path: PathBuf,
        claim: &mut dyn FnMut(&Path) -> bool,
    ) -> Result<(), Diagnostic> {
        let (baseline, options) = (&project.yaml[0], project.read_options(&input.path));
        let rows = project.row_jobs(baseline.id);
        let plain_rows = rows.iter().filter(|job| !job.row.speculates());
        let keys: IndexSet<String> = plain_rows.map(|job| format!("--key {}", job.row.key.name)).collect();
        let has_plain_rows = !keys.is_empty();
        let by_key = format!("`recipec mtp {}` writes a twin with its master entry", Vec::from_iter(keys).join(" "));
        let given = |it: &RowJob| (it.job.release.version(), it.job.model.as_ref().map(|model| model.name.clone()));
        if let Some(other) = rows.iter().find(|job| has_plain_rows && given(job) != given(&rows[0])) {
            let message = "keys with different models or releases run this fragment, and its twin depends on both";
            return Err(refusal(other.named_at, message).related(rows[0].named_at, "the other key").help(by_key));
        }
        let of_row = rows.first().map(|row| &row.job);
        let twin = yaml::twin(project.sources.file(baseline.id), baseline, options, request, of_row);
        let has_others = rows.iter().any(|job| job.row.speculates());
        let mut twin =
            twin.map_err(|refusal| if has_plain_rows && has_others { refusal.help(&by_key) } else { refusal })?;
        if has_plain_rows {
            twin.notes.push(format!("no row runs this file; {by_key}"));
        } else if baseline.jobs().iter().any(|job| job.origin == Origin::Fragment) {
            twin.notes.push(WITHOUT_ROW.into());
        }
        if !claim(&path) {
            let refusal = refusal(Span::new(baseline.id, 0..0), format!("the twin {} exists already", path.display()));
            return Err(refusal.help("remove it, or write to another folder with `-o`"));
        }
        let mut after = Report { sources: project.sources.clone(), ..Report::default() };
        let id = after.sources.add_text(&path, twin.text.clone());
        let file = after.sources.file(id);
        after.diagnostics = YamlFile::read(file, input, options).findings(file, &project.inputs.config.levels).to_vec();
        let new = after.new_since(&project.check(), &[[&input.path, &path]]);
        self.accept(vec![Accepted { baseline: baseline.id, path: Some(path), twin }], new);
        Ok(())
    }

    /// Takes twins with their `new` warnings, or refuses them with their new errors.
    fn accept(&mut self, mut twins: Vec<Accepted>, mut new: Report) -> bool {
        let errors: Vec<Diagnostic> = new.errors().cloned().collect();
        self.sources = new.sources;
        if errors.is_empty() {
            self.accepted.append(&mut twins);
            self.diagnostics.append(&mut new.diagnostics);
            return true;
        }
        let count = counted(errors.len(), "new error");
        let message = format!("the twin would have {count}, shown below, so it is not written");
        self.diagnostics.extend(twins.iter().map(|twin| refusal(Span::new(twin.baseline, 0..0), &message)));
        for mut error in errors {
            error.fix = None;
            self.diagnostics.push(error);
        }
        false
    }
}

fn twin_path(baseline: &Path, folder: Option<&Path>) -> PathBuf {
    let mut name = baseline.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{SUFFIX}."));
    name.push(baseline.extension().unwrap_or("yaml".as_ref()));
    folder.map_or_else(|| baseline.with_file_name(&name), |folder| folder.join(&name))
}
