//! Sources to outputs, in memory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Project;
use crate::base::diagnostic::{self, Diagnostic};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node};
use crate::emit::inferencex::{self, Built, Checkout};
use crate::emit::{self, Output, Outputs};
use crate::language::matrix::{self, Family, Meter};
use crate::rules::Unrecognized;
use crate::srt::Job;

/// What to make of the outputs that the configuration asks for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keep {
    /// Only the paths, which is enough to check.
    Paths,
    Text,
    /// Also each value's place, to explain a difference.
    TextAndValues,
}

pub(crate) struct Compiled {
    /// Complete only if there is no error.
    pub(crate) outputs: Vec<Output>,
    /// `None` if that output is not wanted.
    pub(crate) inferencex: Option<Built>,
    pub(crate) jobs: usize,
    /// Gathered only under [`Keep::Paths`], since only a check reports it.
    pub(crate) unrecognized: Unrecognized,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Compiled {
    pub(crate) fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Gives each family to `each` too, and the numbers that it returns in the order of the source.
pub(super) fn compile<'p>(
    project: &'p Project,
    keep: Keep,
    checkout: Option<&Checkout>,
    each: &(dyn Fn(&Family<'p>) -> usize + Sync),
) -> (Compiled, Vec<usize>) {
    let (program, config) = (&project.program, &project.inputs.config);
    let (options, mut diagnostics) = (project.options(), project.source_faults.clone());
    let header = |source: &PathBuf| emit::yaml_header(source, config.yaml_schema.as_deref());
    let writer = Writer {
        outputs: &config.outputs,
        keep,
        headers: program.roots.iter().map(header).collect(),
        bytes: Meter::for_output(),
    };
    let visit = |family: Family<'p>| (each(&family), writer.family(family));
    let families = matrix::expand(program, options, &writer.bytes, &mut diagnostics, visit);
    let mut outputs = Vec::with_capacity(families.iter().map(|(_, written)| written.outputs.len()).sum());
    let (mut jobs, mut unrecognized) = (0, Unrecognized::default());
    let (mut faults, mut kept, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
    for (number, mut written) in families {
        numbers.push(number);
        jobs += written.jobs;
        unrecognized.append(&mut written.unrecognized);
        outputs.append(&mut written.outputs);
        faults.append(&mut written.faults);
        kept.extend(written.for_inferencex.map(|family| *family));
    }
    let first_for_inferencex = outputs.len();
    let folder = writer.outputs.inferencex.as_ref();
    let home = project.home().map(|tree| Checkout { tree, others: Vec::new() });
    let checkout = checkout.or(home.as_ref());
    let inferencex =
        folder.map(|folder| inferencex::build(&kept, options, checkout, folder, &mut outputs, &mut faults));
    writer.bytes.add(outputs[first_for_inferencex..].iter().map(|output| output.text.len()).sum());
    match program.recipes.first().and_then(|first| writer.bytes.fault(program.layers[first.layer].span)) {
        Some(fault) => faults = vec![fault],
        None => emit::check_clashes(outputs.iter().map(|output| (output.path.as_path(), output.span)), &mut faults),
    }
    let diagnostics =
        if faults.is_empty() { diagnostics } else { diagnostic::merge(diagnostics.into_iter().chain(faults)) };
    (Compiled { outputs, inferencex, jobs, unrecognized, diagnostics }, numbers)
}

struct Writer<'a> {
    outputs: &'a Outputs,
    keep: Keep,
    /// For each root.
    headers: Vec<String>,
    bytes: Meter,
}

#[derive(Default)]
struct Written<'p> {
    /// Keys share scripts and masters, so this output is written once all families are known.
    for_inferencex: Option<Box<Family<'p>>>,
    outputs: Vec<Output>,
    jobs: usize,
    unrecognized: Unrecognized,
    faults: Vec<Diagnostic>,
}

impl Writer<'_> {
    fn family<'p>(&self, mut family: Family<'p>) -> Written<'p> {
        let mut written = Written { jobs: family.jobs().count(), ..Written::default() };
        if self.keep == Keep::Paths {
            family.jobs().for_each(|job| written.unrecognized.add(job));
        }
        let has_text = family.is_sound && self.keep != Keep::Paths;
        let script = self.script(&family, has_text).transpose().unwrap_or_else(|fault| {
            written.faults.push(fault);
            None
        });
        written.outputs.reserve_exact(written.jobs + usize::from(script.is_some()));
        let is_kept = self.outputs.inferencex.is_some() && inferencex::concerns(&family);
        // A job whose YAML is not made here counts for its keys and values, since it may be held in memory all the same.
        let has_yaml = self.outputs.srt_slurm.is_some();
        if (has_yaml && !has_text) || (!has_yaml && is_kept) {
            self.bytes.add(family.jobs().map(least_text).sum());
        }
        if let Some(folder) = &self.outputs.srt_slurm {
            let jobs: Vec<_> = family.bands.iter().flat_map(|band| band.jobs.iter().cloned()).collect();
            // Once the segments are gone each job has one owner, and its values move into the document uncopied.
            family.bands.retain(|_| is_kept);
            for job in jobs.into_iter().map(Arc::unwrap_or_clone).take_while(|_| !self.bytes.is_over()) {
                // `yaml::write` keeps the text of each shared map, and a role's flags look shared while its worker lives.
                drop(job.workers);
                match emit::place(folder, family.folder(), &job.file, job.file_span) {
                    Err(fault) => written.faults.push(fault),
                    Ok(path) => {
                        let (header, span) = (&self.headers[family.root], job.file_span);
                        let (text, values) = has_text.then(|| emit::recipe_yaml(job.deployment, header)).unzip();
                        written.outputs.push(self.output(path, text.unwrap_or_default(), &family, span, || values));
                    }
                }
            }
        }
        written.outputs.extend(script);
        written.for_inferencex = is_kept.then(|| Box::new(family));
        written
    }

    fn script(&self, family: &Family, has_text: bool) -> Option<Result<Output, Diagnostic>> {
        let Outputs { launch, srt_slurm, .. } = self.outputs;
        let folder = launch.as_ref().filter(|_| family.jobs().next().is_some() && !self.bytes.is_over())?;
        // A script that submits YAML is of no use without it.
        if srt_slurm.is_none() && !family.jobs().all(|job| job.is_one_server()) {
            return None;
        }
        let span = family.recipe.span;
        Some(emit::place(folder, family.folder(), Path::new(&format!("{}.sh", family.name())), span).map(|path| {
            let yaml_folder = srt_slurm.as_deref().unwrap_or(Path::new(""));
            let text = if has_text { emit::launch_script(family, &path, yaml_folder) } else { String::new() };
            self.output(path, text, family, span, || Some(script_values(family)))
        }))
    }

    fn output(
        &self,
        path: PathBuf,
        mut text: String,
        family: &Family,
        span: Span,
        values: impl FnOnce() -> Option<Map>,
    ) -> Output {
        text.shrink_to_fit();
        self.bytes.add(text.len());
        let values = (self.keep == Keep::TextAndValues).then(values).flatten();
        Output { path, text, source: family.source.into(), root: family.root, span, values }
    }
}

/// The flags and variables of a family's jobs, each under a number, since several may have one key.
fn script_values(family: &Family) -> Map {
    let roles = family.jobs().flat_map(|job| &job.deployment.roles).flat_map(|role| [&role.flags, &role.env]);
    roles.enumerate().map(|(at, map)| Entry::new(at.to_string(), Node::new(map.clone(), family.recipe.span))).collect()
}

/// No more bytes than a job's YAML has.
fn least_text(job: &Job) -> usize {
    job.roles.iter().flat_map(|role| [&role.flags, &role.env]).chain([&job.fields]).map(|map| map.size(1)).sum()
}
