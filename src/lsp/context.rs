//! The engine, its release and the srt-slurm layout that hold at the cursor.

use std::cell::LazyCell;

use super::analysis;
use super::cursor::Cursor;
use super::keys::without_layer;
use super::plans::Plans;
use super::workspace::{Document, Language, Workspace};
use crate::base::version::Version;
use crate::catalog::{EngineKind, Release};
use crate::project::{Edited, Overlay};
use crate::srt::{self, Deployment, Schema};

#[derive(Default)]
pub(super) struct CursorContext {
    /// Each that the text at the cursor is used with, or all if that is not known.
    pub(super) engines: Vec<(EngineKind, Release)>,
    pub(super) uses_dynamo: bool,
    /// `None` where the fields of both layouts may stand.
    pub(super) schema: Option<Schema>,
    pub(super) srt_release: Option<Version>,
}

pub(super) type LazyContext<'a> = LazyCell<CursorContext, Box<dyn FnOnce() -> CursorContext + 'a>>;

impl CursorContext {
    pub(super) fn at<'a>(workspace: &'a Workspace, document: &'a Document, cursor: &'a Cursor) -> LazyContext<'a> {
        LazyCell::new(Box::new(|| Self::find(workspace, document, cursor)))
    }

    fn find(workspace: &Workspace, document: &Document, cursor: &Cursor) -> Self {
        let mut found = Self::default();
        let text = cursor.without_unfinished(&document.file().text);
        // A block that is still open ends at its last token.
        let offset = text[..cursor.word.start].trim_end().len();
        let overlay = Overlay::from([(document.path.clone(), text.into())]);
        let draft = Edited::new(&overlay, workspace);
        match document.language {
            Language::Source => {
                if let Some(plans) = Plans::using(document, offset, workspace, &draft) {
                    found.read_source(&plans, offset);
                }
            }
            Language::Yaml => found.read_yaml(document, &draft, &cursor.path),
        }
        if found.engines.is_empty() {
            found.engines = EngineKind::ALL.map(|kind| (kind, Release::Unknown)).into();
        }
        found
    }

    fn read_source(&mut self, plans: &Plans, offset: usize) {
        plans.visit(plans.layers_at(offset).next_back().map(|layer| layer.body.span), |spot| {
            if spot.conc != spot.band.points.first().copied() {
                return;
            }
            let mut point = spot.point();
            if let Ok(kind) = point.engine() {
                self.add_engine(kind, point.release().unwrap_or_default());
            }
            if let Some(job) = spot.job() {
                self.add_job(&job);
            }
        });
    }

    fn read_yaml(&mut self, document: &Document, draft: &Edited, path: &[&str]) {
        if let Some((jobs, _)) = analysis::yaml_jobs(&document.path, draft) {
            let own: Vec<_> = jobs.iter().filter(|job| path.first() == Some(&job.key())).collect();
            let jobs = if own.is_empty() { jobs.iter().collect() } else { own };
            for job in jobs.into_iter().map(|job| &job.deployment) {
                job.engine.into_iter().for_each(|kind| self.add_engine(kind, job.release));
                self.add_job(job);
                self.schema = Some(job.target.schema);
            }
        }
        if let Some(named) = engine_of_path(without_layer(path)) {
            self.engines.retain(|(kind, _)| *kind == named);
            self.engines.extend(self.engines.is_empty().then_some((named, Release::Unknown)));
        }
    }

    fn add_engine(&mut self, kind: EngineKind, release: Release) {
        if !self.engines.iter().any(|known| (known.0, known.1.version()) == (kind, release.version())) {
            self.engines.push((kind, release));
        }
    }

    fn add_job(&mut self, job: &Deployment) {
        self.uses_dynamo |= job.frontend() == "dynamo";
        self.srt_release = job.target.release;
    }
}

/// In schema 1, each engine has a section of its own for the flags.
fn engine_of_path(path: &[&str]) -> Option<EngineKind> {
    srt::role_part(path)?;
    let mut sections = (1..=path.len()).filter_map(|length| srt::fields::at(Schema::V1, &path[..length]));
    sections.find_map(|field| if let [only] = field.engines.as_slice() { EngineKind::named(only) } else { None })
}
