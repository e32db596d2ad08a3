//! The twins of the files that were named, each checked against its project before anything is written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Request, SUFFIX, Twin, refusal, source, yaml};
use crate::base::diagnostic::Diagnostic;
use crate::base::failure::Failure;
use crate::base::source::{FileId, Files, PathTest, Sources, Span};
use crate::base::wording::counted;
use crate::project::{Edited, InputFile, InputKind, Inputs, Overlay, Project, Report, YamlFile};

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
        let (mut plan, mut edits, mut taken) = (Self::default(), Overlay::new(), BTreeSet::new());
        for input in &inputs.files {
            let project = Project::read(inputs.with_files(vec![input.clone()]), files, &plan.sources).complete()?;
            plan.sources = project.sources.clone();
            let result = if input.kind == InputKind::Source {
                plan.add_source(&project, request, &mut edits, files)
            } else {
                let mut claim = |path: &Path| !exists(path) && taken.insert(files.identity(path));
                plan.add_yaml(&project, input, request, twin_path(&input.path, folder), &mut claim)
            };
            plan.diagnostics.extend(result.err().unwrap_or_default());
        }
        Ok(plan)
    }

    /// `edits` are those of the files before it, since two twins may be sound alone and clash together.
    fn add_source(
        &mut self,
        project: &Project,
        request: &Request,
        edits: &mut Overlay,
        files: &dyn Files,
    ) -> Result<(), Vec<Diagnostic>> {
        let file = project.sources.file(project.program.root_files[0]);
        let twin = source::twin(project, file, request, files)?;
        let mut edit = Overlay::from([(file.path.clone(), file.encoding.encode(&twin.text))]);
        let new = project.inputs.check_edit(&edit, &Edited::new(edits, files), &self.sources);
        self.accept(Accepted { baseline: file.id, path: None, twin }, new)?;
        edits.append(&mut edit);
        Ok(())
    }

    /// Nothing reads a new YAML file, so only the twin itself is compared with its baseline.
    fn add_yaml(
        &mut self,
        project: &Project,
        input: &InputFile,
        request: &Request,
        path: PathBuf,
        claim: &mut dyn FnMut(&Path) -> bool,
    ) -> Result<(), Vec<Diagnostic>> {
        let (baseline, options) = (&project.yaml[0], project.read_options(&input.path));
        let twin = yaml::twin(project.sources.file(baseline.id), baseline, options, request).map_err(|it| vec![it])?;
        if !claim(&path) {
            let refusal = refusal(Span::new(baseline.id, 0..0), format!("the twin {} exists already", path.display()));
            return Err(vec![refusal.help("remove it, or write to another folder with `-o`")]);
        }
        let mut after = Report { sources: project.sources.clone(), ..Report::default() };
        let id = after.sources.add_text(&path, twin.text.clone());
        let file = after.sources.file(id);
        after.diagnostics = YamlFile::read(file, input, options).findings(file, &project.inputs.config.levels).to_vec();
        let new = after.new_since(&project.check(), Some([&input.path, &path]));
        self.accept(Accepted { baseline: baseline.id, path: Some(path), twin }, new)
    }

    /// Takes a twin with its `new` warnings, or refuses it with its new errors.
    fn accept(&mut self, twin: Accepted, mut new: Report) -> Result<(), Vec<Diagnostic>> {
        let mut errors: Vec<Diagnostic> = new.errors().cloned().collect();
        if !new.diagnostics.is_empty() {
            self.sources = new.sources;
        }
        if errors.is_empty() {
            self.accepted.push(twin);
            self.diagnostics.append(&mut new.diagnostics);
            return Ok(());
        }
        let count = counted(errors.len(), "new error");
        let message = format!("the twin would have {count}, shown below, so it is not written");
        errors.iter_mut().for_each(|error| error.fix = None);
        errors.insert(0, refusal(Span::new(twin.baseline, 0..0), message));
        Err(errors)
    }
}

fn twin_path(baseline: &Path, folder: Option<&Path>) -> PathBuf {
    let mut name = baseline.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{SUFFIX}."));
    name.push(baseline.extension().unwrap_or("yaml".as_ref()));
    folder.map_or_else(|| baseline.with_file_name(&name), |folder| folder.join(&name))
}
