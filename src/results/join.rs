//! Leads from each result to the job that lists it, and finds what changed there since.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::filter::Filter;
use super::listed::Listed;
use super::measurement::{Measurement, Place};
use super::read::ResultFiles;
use crate::base::source::{FileId, Sources, Span};
use crate::base::value::Text;
use crate::inspect::{Inventory, Listing, differences};

#[derive(Clone)]
pub(super) enum Link {
    One(Arc<Listed>, Option<Change>),
    /// Nothing in the result tells these apart.
    Several(Vec<Arc<Listed>>),
}

/// Why a result may no longer be what its job gives.
#[derive(Clone, PartialEq)]
pub(super) enum Change {
    /// The saved recipe differs in these values, of which the first is at the place.
    Values {
        names: Vec<String>,
        place: Place,
    },
    Image {
        ran: Text,
        listed: Text,
    },
    /// git has a later change to a line that gives one of its values. The date is empty if it is not committed.
    Line {
        place: Place,
        date: Text,
    },
}

/// Which listed points have a result, in any run.
pub(crate) struct Coverage {
    /// The jobs of the models that have results, each with its points that have none.
    pub(super) jobs: Vec<(Arc<Listed>, Vec<i64>)>,
    pub(super) results_without_job: usize,
}

struct Candidate<'a> {
    listing: Listing<'a>,
    listed: Arc<Listed>,
}

/// `filter` has chosen the results, and the coverage leaves out the same jobs.
pub(crate) fn join<'a>(
    results: &mut [Measurement],
    inventory: &'a Inventory<'a>,
    filter: &Filter,
    files: &dyn ResultFiles,
) -> Coverage {
    let sources = inventory.sources;
    let candidate = |listing| Some(Candidate { listing, listed: Arc::new(Listed::new(listing, sources)?) });
    let candidates: Vec<Candidate> = inventory.listings().into_par_iter().filter_map(candidate).collect();
    let mut by_setup: HashMap<_, Vec<&Candidate>> = HashMap::default();
    for candidate in &candidates {
        let series = &candidate.listed.series;
        by_setup.entry((series.hardware.clone(), series.workload)).or_default().push(candidate);
    }

    let link = |result: &mut Measurement| {
        let alike = by_setup.get(&(result.series.hardware.clone(), result.series.workload));
        let alike = alike.map_or(&[][..], Vec::as_slice);
        let mut found = by_saved_recipe(result, alike, sources).unwrap_or_else(|| by_description(result, alike));
        result.link = match found.len() {
            0 => None,
            1 => found.pop().map(|(candidate, change)| Link::One(Arc::clone(&candidate.listed), change)),
            _ => Some(Link::Several(found.iter().map(|(candidate, _)| Arc::clone(&candidate.listed)).collect())),
        };
    };
    results.par_iter_mut().for_each(link);
    mark_later_edits(results, &candidates, sources, files);
    coverage(results, &candidates, filter)
}

type Found<'c> = Vec<(&'c Candidate<'c>, Option<Change>)>;

/// The jobs with the values of the recipe that was saved, or else the nearest of those with its layout.
fn by_saved_recipe<'c>(result: &Measurement, alike: &[&'c Candidate<'c>], sources: &Sources) -> Option<Found<'c>> {
    let saved = result.job.as_ref()?.recipe.as_ref()?;
    let mut ranked = Vec::new();
    for &candidate in alike {
        let Candidate { listing, listed } = candidate;
        let (has_name, has_point) =
            (listed.job_name == result.job_name(), listed.points.contains(&result.figures.conc));
        // A job of another layout is another point, however it is named.
        if !listed.layout.agrees_with(&result.layout) && listed.layout.name() != result.layout.name() {
            continue;
        }
        let Some(today) = listing.job(Some(saved.job.target)) else { continue };
        let options = listing.read_options().filter(|options| options.cluster.is_some());
        let under_cluster = options.and_then(|options| saved.under(options));
        let changed = differences(under_cluster.as_ref().unwrap_or(&saved.job), &today);
        let is_related = has_name || has_point && listed.can_give(&result.series);
        if !changed.is_empty() && !is_related {
            continue;
        }
        let span = changed.first().and_then(|(_, span)| *span);
        let place = span.map_or_else(|| listed.place.clone(), |span| Place::of(sources.file(span.file), span.start));
        let rank = (!changed.is_empty(), !has_point, !has_name, changed.len());
        let names: Vec<String> = changed.into_iter().map(|(name, _)| name).collect();
        ranked.push((rank, candidate, (!names.is_empty()).then_some(Change::Values { names, place })));
    }
    let best = ranked.iter().map(|(rank, ..)| *rank).min()?;
    let mut found: Found = ranked.into_iter().filter(|it| it.0 == best).map(|(_, job, change)| (job, change)).collect();
    found.dedup_by(|a, b| a.0.listed.is_beside(&b.0.listed));
    Some(found)
}

/// The jobs that list the result's model, hardware, framework, precision, speculation, layout and concurrency.
fn by_description<'c>(result: &Measurement, alike: &[&'c Candidate<'c>]) -> Found<'c> {
    let conc = result.figures.conc;
    let lists_it = |Candidate { listed, .. }: &&Candidate| {
        listed.points.contains(&conc) && listed.can_give(&result.series) && listed.layout.agrees_with(&result.layout)
    };
    let mut fitting: Vec<&Candidate> = alike.iter().copied().filter(lists_it).collect();
    let preferences: [&dyn Fn(&Listed) -> bool; 4] = [
        &|listed| listed.layout.gpus == result.layout.gpus,
        &|listed| listed.series.is_disaggregated == result.series.is_disaggregated,
        &|listed| !listed.job_name.is_empty() && listed.job_name == result.job_name(),
        &|listed| changed_image(result, listed).is_none(),
    ];
    for prefers in preferences {
        if fitting.len() > 1 && fitting.iter().any(|candidate| prefers(&candidate.listed)) {
            fitting.retain(|candidate| prefers(&candidate.listed));
        }
    }
    fitting.dedup_by(|a, b| a.listed.is_beside(&b.listed));
    fitting.into_iter().map(|candidate| (candidate, changed_image(result, &candidate.listed))).collect()
}

fn changed_image(result: &Measurement, listed: &Listed) -> Option<Change> {
    let (ran, listed) = (result.image.clone()?, listed.image.clone()?);
    // Enroot writes `#` after the registry. A name without a tag is a cluster's alias, which may stand for any image.
    let differs = ran.replace('#', "/") != listed.replace('#', "/") && ran.contains(':') && listed.contains(':');
    differs.then_some(Change::Image { ran, listed })
}

/// A row does not tell which flags ran, so git is asked whether their lines changed after its day.
fn mark_later_edits(results: &mut [Measurement], candidates: &[Candidate], sources: &Sources, files: &dyn ResultFiles) {
    let job_to_check = |result: &Measurement| match &result.link {
        Some(Link::One(listed, None)) if result.job.as_ref().is_none_or(|job| job.recipe.is_none()) => {
            result.date().map(|_| Arc::as_ptr(listed) as usize)
        }
        _ => None,
    };
    let to_check = || results.iter().filter(|result| job_to_check(result).is_some());
    let Some(since) = to_check().filter_map(Measurement::date).min() else { return };
    let jobs: HashSet<usize> = to_check().filter_map(job_to_check).collect();

    let line = |span: &Span| (span.file, sources.file(span.file).line(span.start as usize));
    let lines_of = |candidate: &Candidate| {
        let job = Some(Arc::as_ptr(&candidate.listed) as usize).filter(|job| jobs.contains(job))?;
        let [deciding, of_points] = candidate.listing.value_spans();
        // A new point changes the line of the concurrencies, and no result.
        let of_points: Vec<_> = of_points.iter().map(line).collect();
        let deciding = deciding.iter().filter(|span| span.start < span.end).map(line);
        Some((job, deciding.filter(|line| !of_points.contains(line)).collect()))
    };
    let lines: Vec<(usize, Vec<(FileId, usize)>)> = candidates.par_iter().filter_map(lines_of).collect();
    let with_lines: HashSet<FileId> = lines.iter().flat_map(|(_, lines)| lines).map(|(file, _)| *file).collect();
    let dated = |file: FileId| (file, files.line_dates(&sources.file(file).path, since));
    let dates: Vec<_> = Vec::from_iter(with_lines).into_par_iter().map(dated).collect();
    let dates: HashMap<FileId, Vec<Option<Text>>> = dates.into_iter().collect();

    let mut last_edits = HashMap::default();
    for (job, lines) in &lines {
        let edits = lines.iter().filter_map(|&(file, line)| Some((dates[&file].get(line - 1)?.as_ref()?, file, line)));
        last_edits.extend(edits.max_by_key(|(date, ..)| (date.is_empty(), *date)).map(|edit| (*job, edit)));
    }
    for result in results {
        let Some(&(date, file, line)) = job_to_check(result).and_then(|job| last_edits.get(&job)) else { continue };
        let is_later = date.is_empty() || Some(date.as_str()) > result.date();
        if let (Some(Link::One(_, change)), true) = (&mut result.link, is_later) {
            *change = Some(Change::Line { place: Place::of(sources.file(file), 0).at(line), date: date.clone() });
        }
    }
}

fn coverage(results: &[Measurement], candidates: &[Candidate], filter: &Filter) -> Coverage {
    let (mut measured, mut models) = (HashSet::default(), HashSet::default());
    for result in results {
        models.insert(&result.series.model);
        for listed in result.link.iter().flat_map(Link::jobs) {
            measured.insert((Arc::as_ptr(listed), result.figures.conc));
            models.insert(&listed.series.model);
        }
    }
    let mut jobs = Vec::new();
    for Candidate { listed, .. } in candidates {
        let has_result = |conc: &i64| measured.contains(&(Arc::as_ptr(listed), *conc));
        let is_wanted = filter.admits(&listed.series) && models.iter().any(|model| listed.has_model(model));
        if is_wanted || listed.points.iter().any(has_result) {
            let missing = listed.points.iter().filter(|conc| !has_result(conc));
            jobs.push((Arc::clone(listed), missing.copied().collect()));
        }
    }
    Coverage { jobs, results_without_job: results.iter().filter(|result| result.link.is_none()).count() }
}

impl Link {
    pub(super) fn jobs(&self) -> &[Arc<Listed>] {
        match self {
            Self::One(listed, _) => std::slice::from_ref(listed),
            Self::Several(all) => all,
        }
    }
}

impl Coverage {
    pub(super) fn listed_points(&self) -> usize {
        self.jobs.iter().map(|(listed, _)| listed.points.len()).sum()
    }

    pub(super) fn points_with_result(&self) -> usize {
        self.listed_points() - self.jobs.iter().map(|(_, missing)| missing.len()).sum::<usize>()
    }

    pub(super) fn missing(&self) -> impl Iterator<Item = &(Arc<Listed>, Vec<i64>)> {
        self.jobs.iter().filter(|(_, missing)| !missing.is_empty())
    }
}
