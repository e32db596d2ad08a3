//! `recipec plan`: the layouts of a model that fit on some GPUs, and a first recipe from them.
//!
//! Each layout is written as source and checked as any recipe is, so a plan passes the same rules as what it writes.

mod bands;
mod layouts;
mod render;
mod source;
mod subject;
mod trial;

use std::path::{Path, PathBuf};

pub(crate) use render::model_list;
pub(crate) use subject::{Call, ConfigFile};

use self::subject::Subject;
use self::trial::Tried;
use crate::base::failure::Failure;
use crate::base::source::Files;
use crate::project::{Edited, InputFile, InputKind, Inputs, Overlay, Project, Report};

pub(crate) struct Plan<'f> {
    place: Place<'f>,
    subject: Subject,
    /// Every layout in every role, with and without MTP.
    tried: Vec<Tried>,
}

/// Where a plan's source stands, which decides its site file and how it names a config.
struct Place<'f> {
    path: PathBuf,
    inputs: Inputs,
    files: &'f dyn Files,
}

impl<'f> Plan<'f> {
    /// `path` is that of the recipe, whether or not it is written.
    pub(crate) fn new(call: Call, path: &Path, files: &'f dyn Files) -> Result<Self, Failure> {
        let around = Inputs::around(&Path::new(".").join(path), files)?;
        let inputs = around.with_files(vec![InputFile::named(path, InputKind::Source)]);
        let place = Place { path: path.into(), inputs, files };
        let subject = Subject::new(call, &place.read("")?)?;
        let tried = trial::try_all(&subject, &place)?;
        Ok(Self { place, subject, tried })
    }

    /// A recipe of a few bands with its findings. `None` if no aggregated layout fits.
    pub(crate) fn recipe(&self) -> Result<Option<(String, Report)>, Failure> {
        let bands = bands::choose(&self.subject, &self.tried);
        if bands.is_empty() {
            return Ok(None);
        }
        let text = source::recipe(&self.subject, &bands);
        let report = self.place.read(&text)?.check();
        Ok(Some((text, report)))
    }
}

impl Place<'_> {
    fn read(&self, text: &str) -> Result<Project, Failure> {
        let overlay = Overlay::from([(self.path.clone(), text.as_bytes().to_vec())]);
        Project::read(self.inputs.clone(), &Edited::new(&overlay, self.files), &Default::default()).complete()
    }
}
