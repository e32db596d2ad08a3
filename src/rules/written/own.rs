//! The rules that a project declares, and the jobs that each applies to.

use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashSet};

use super::WrittenRule;
use crate::base::diagnostic::RuleId;
use crate::base::source::FileId;

#[derive(Default)]
pub(crate) struct OwnRules {
    all: Vec<Arc<WrittenRule>>,
    ids: HashMap<&'static str, RuleId>,
    /// The site file, and those that it imports.
    site_files: Vec<FileId>,
    of_site: Vec<Arc<WrittenRule>>,
    /// For each file that has more rules than the site's.
    of_files: HashMap<FileId, Vec<Arc<WrittenRule>>>,
}

impl OwnRules {
    /// `imports` pairs each file with one that it imports.
    pub(crate) fn new(rules: Vec<WrittenRule>, site_files: Vec<FileId>, imports: &HashSet<(FileId, FileId)>) -> Self {
        let all: Vec<Arc<WrittenRule>> = rules.into_iter().map(Arc::new).collect();
        let (of_site, others): (Vec<_>, Vec<_>) =
            all.iter().cloned().partition(|it| site_files.contains(&it.span.file));
        let mut of_files: HashMap<FileId, Vec<_>> = HashMap::default();
        for of_file in others.chunk_by(|a, b| a.span.file == b.span.file) {
            let file = of_file[0].span.file;
            let importers = imports.iter().filter(|(_, imported)| *imported == file).map(|(importer, _)| *importer);
            for user in importers.chain([file]) {
                of_files.entry(user).or_insert_with(|| of_site.clone()).extend_from_slice(of_file);
            }
        }
        let ids = all.iter().map(|rule| (rule.id.name(), rule.id)).collect();
        Self { all, ids, site_files, of_site, of_files }
    }

    pub(crate) fn none() -> &'static Self {
        static NONE: LazyLock<OwnRules> = LazyLock::new(OwnRules::default);
        &NONE
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &WrittenRule> {
        self.all.iter().map(Arc::as_ref)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&WrittenRule> {
        self.all().find(|rule| rule.name == name)
    }

    /// The id of the findings that are reported under a name.
    pub(crate) fn id_of(&self, name: &str) -> Option<RuleId> {
        self.ids.get(name).copied()
    }

    pub(crate) fn site_files(&self) -> &[FileId] {
        &self.site_files
    }

    /// The rules for every job, those of YAML and of masters too.
    pub(crate) fn of_site(&self) -> &[Arc<WrittenRule>] {
        &self.of_site
    }

    /// The rules for the recipes of a source file: the site's, its own, and those of the files that it imports.
    pub(crate) fn of_file(&self, file: FileId) -> &[Arc<WrittenRule>] {
        self.of_files.get(&file).unwrap_or(&self.of_site)
    }
}
