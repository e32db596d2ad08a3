//! Drafts the source of one folder.

use foldhash::HashSet;

use super::comments::Comments;
use super::describe::{self, Context, Declarations, Description};
use super::names::{self, Names};
use super::original::Original;
use super::setting::{Action, Bond, Setting};
use super::sweep::Sweep;
use super::{factor, family, print};
use crate::base::diagnostic::Diagnostic;
use crate::base::value::Text;
use crate::engine::RoleKind;
use crate::srt::{self, Deployment, FileKind, Schema};
use crate::syntax::spell;

/// One job, and what earlier drafts have shown that it needs.
pub(super) struct Job<'a> {
    pub(super) original: &'a Original<'a>,
    pub(super) variant: &'a srt::Job,
    /// The name of the file that it is to be built as.
    pub(super) file: String,
    /// It gets no typed flags, is no variant and stands in no loop.
    pub(super) is_plain: bool,
    pub(super) allowed: Vec<&'static str>,
}

impl Job<'_> {
    pub(super) fn shares_file_with(&self, other: &Self) -> bool {
        self.original.file.id == other.original.file.id
    }
}

/// A `recipe` to be written, or a band.
#[derive(Default)]
pub(super) struct Recipe {
    /// Its name. In a loop, the start of its name.
    pub(super) label: String,
    pub(super) file: String,
    /// Its job's name.
    pub(super) name: Option<Text>,
    pub(super) settings: Vec<Setting>,
    pub(super) roles: Vec<RoleKind>,
    pub(super) sweep: Sweep,
    pub(super) is_plain: bool,
}

impl Recipe {
    pub(super) fn has_variant(&self) -> bool {
        self.settings.iter().any(|setting| setting.key.in_variant)
    }
}

/// The stem, and the ending with its dot.
pub(super) fn split_extension(file: &str) -> (&str, &str) {
    file.split_at(file.rfind('.').unwrap_or(file.len()))
}

/// A plain file keeps its name. Other jobs get the names that `srtctl resolve-override` gives, where those are free.
///
/// `taken` are the stems of all the folder's YAML, imported or not, which building back must not overwrite.
pub(super) fn jobs<'a>(originals: &[&'a Original<'a>], taken: &[String]) -> Vec<Job<'a>> {
    let mut stems = Names::default();
    for stem in taken {
        stems.reserve(stem);
    }
    let mut jobs = Vec::new();
    for &original in originals {
        let stem = split_extension(original.file_name()).0;
        let points = original.template.as_ref().map(|(sweep, _)| sweep.suffixes()).unwrap_or_default();
        let is_loop = points.len() == original.jobs.len();
        let mut is_plain = false;
        for (index, variant) in original.jobs.iter().enumerate() {
            let file = if original.kind == FileKind::Plain {
                original.file_name().to_owned()
            } else {
                let suffix = if is_loop { points[index][1..].to_owned() } else { suffix(variant.selector()) };
                let natural = format!("{stem}_{suffix}");
                let name = stems.claim([natural.clone(), format!("{stem}-{suffix}")]);
                is_plain |= original.kind == FileKind::Sweep && (!is_loop || name != natural);
                name + ".yaml"
            };
            jobs.push(Job { original, variant, file, is_plain, allowed: Vec::new() });
        }
    }
    jobs
}

/// `zip_override_a[0]` gives `a_0`, and `tp=4, ep=2` gives `tp4_ep2`.
fn suffix(selector: &str) -> String {
    let selector = selector.strip_prefix("zip_").unwrap_or(selector);
    let selector = selector.strip_prefix("override_").unwrap_or(selector).replace('=', "");
    let words =
        selector.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '.')).filter(|word| !word.is_empty());
    let suffix = words.collect::<Vec<_>>().join("_");
    suffix[..suffix.floor_char_boundary(96)].to_owned()
}

/// The source, not yet formatted.
pub(super) fn draft(jobs: &[Job], schema: Schema) -> Result<String, Vec<Diagnostic>> {
    let mut draft =
        Draft { schema, declarations: Declarations::default(), names: Names::default(), recipes: Vec::new() };
    let files = jobs.chunk_by(Job::shares_file_with);
    let refusals: Vec<Diagnostic> = files.filter_map(|jobs| draft.file(jobs[0].original, jobs).err()).collect();
    if !refusals.is_empty() {
        return Err(refusals);
    }
    let Draft { declarations, mut names, mut recipes, .. } = draft;
    family::follow_batch(&mut recipes);
    family::share_roles(&mut recipes);
    family::pair_twins(&mut recipes);
    recipes.iter_mut().for_each(state_name);

    let (profiles, bodies) = factor::factor(&recipes);
    let named = |profile| (names.claim(names::profile(&profile, &recipes, &[])), profile);
    let profiles: Vec<_> = profiles.into_iter().map(named).collect();
    Ok(print::source(&declarations, &profiles, &recipes, &bodies))
}

struct Draft {
    schema: Schema,
    declarations: Declarations,
    /// Of profiles and recipes.
    names: Names,
    recipes: Vec<Recipe>,
}

impl Draft {
    fn file(&mut self, original: &Original, jobs: &[Job]) -> Result<(), Diagnostic> {
        let no_sweep = Sweep::default();
        let parts: Vec<(&Sweep, &Deployment, &[Job])> = match &original.template {
            Some((sweep, template)) if jobs.iter().all(|job| !job.is_plain) => vec![(sweep, template, jobs)],
            _ => jobs.chunks(1).map(|job| (&no_sweep, &job[0].variant.deployment, job)).collect(),
        };
        let describe = |&(sweep, deployment, jobs): &(&Sweep, &Deployment, &[Job])| {
            let context = Context { sweep, schema: self.schema, is_plain: jobs[0].is_plain, row: None };
            describe::describe(deployment, context, &mut self.declarations)
        };
        let described: Vec<Description> = parts.iter().map(describe).collect::<Result<_, _>>()?;

        let names = described.iter().filter_map(|job| job.name_origin.clone());
        let origins =
            described.iter().flat_map(|job| &job.settings).flat_map(|setting| setting.origins.iter().cloned());
        let name_starts: HashSet<u32> = names.clone().map(|origin| origin.start).collect();
        let comments = Comments::of(original.file, &original.document, origins.chain(names).collect(), &name_starts);

        for (Description { mut settings, roles, name, name_origin }, (sweep, _, jobs)) in
            described.into_iter().zip(parts)
        {
            comments.attach(&mut settings, name_origin.map(|origin| origin.start));
            for &rule in jobs.iter().flat_map(|job| &job.allowed) {
                let allow = Action::Allow(rule.into());
                if settings.iter().all(|setting| setting.action != allow) {
                    settings.push(Setting::bare(allow));
                }
            }
            let file = if sweep.is_empty() { &jobs[0].file } else { original.file_name() };
            let (stem, extension) = split_extension(file);
            // Two files may differ only in their endings.
            let label = if sweep.is_empty() { self.names.claim([stem.to_owned()]) } else { stem.to_owned() };
            if sweep.is_empty() && (extension != ".yaml" || label != stem) {
                let value = if extension == ".yaml" { spell::string(stem) } else { names::job(file, &label) };
                settings.push(Setting::new(None, &["file"], Action::Set(value)));
            }
            let is_plain = jobs[0].is_plain;
            self.recipes.push(Recipe {
                label,
                file: file.to_owned(),
                name,
                settings,
                roles,
                sweep: sweep.clone(),
                is_plain,
            });
        }
        Ok(())
    }
}

/// Sets `name`, unless the job is named after its file.
fn state_name(recipe: &mut Recipe) {
    let Some(name) = recipe.name.as_deref().filter(|name| *name != split_extension(&recipe.file).0) else { return };
    let (value, bond) = match recipe.sweep.is_empty() {
        true => (names::job(name, &recipe.label), Bond::Free),
        false => (format!("\"{}{}\"", spell::escaped(name), recipe.sweep.suffix()), Bond::Local),
    };
    recipe.settings.push(Setting { bond, ..Setting::new(None, &["name"], Action::Set(value)) });
}
