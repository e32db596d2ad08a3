//! Gathers results into curves as InferenceX's site does, and judges each point against the others.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::advice::{self, Advice};
use super::frontier::{Position, Spline, is_gap, undominated};
use super::join::{Coverage, Link};
use super::listed::Listed;
use super::measurement::Measurement;
use super::point::{NOISE, Point};
use super::series::Series;
use crate::base::value::Text;

/// InferenceX's review asks for this many frontier points on a changed curve.
pub(super) const REVIEW_POINTS: usize = 5;

pub(crate) struct Curve {
    pub(super) series: Series,
    /// Never empty. By layout, the fastest first, and then by concurrency.
    pub(super) points: Vec<Point>,
    /// The indices of the frontier's points, by rising tokens/s/user.
    pub(super) frontier: Vec<usize>,
    /// The results that newer ones have replaced.
    pub(super) older_results: usize,
    /// The listed jobs with their points that have no result.
    pub(super) missing: Vec<(Arc<Listed>, Vec<i64>)>,
    /// What to run next, the best first.
    pub(super) next: Vec<Advice>,
}

/// The curves in the order of their names. Without `all_runs`, each has only its newest results.
pub(crate) fn curves(results: Vec<Measurement>, all_runs: bool, coverage: Option<&Coverage>) -> Vec<Curve> {
    let mut groups: HashMap<(Series, bool), Vec<Measurement>> = HashMap::default();
    for result in results {
        let mut series = result.series.clone();
        if series.pools_speculation() {
            series.speculation = Text::default();
        }
        // A CI file has no date to compare with that of a published run, so neither replaces the other.
        groups.entry((series, !all_runs && result.run.is_some())).or_default().push(result);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_cached_key(|((series, is_published), _)| (series.name(), *is_published, series.is_disaggregated));
    let curve = |((series, _), mut results): (_, Vec<Measurement>)| {
        let count = results.len();
        if !all_runs {
            keep_newest(&mut results);
        }
        Curve::new(series, count - results.len(), results, coverage)
    };
    groups.into_par_iter().map(curve).collect()
}

/// The site shows a curve's newest run. Elsewhere a curve takes many jobs, so each point has its newest result.
fn keep_newest(results: &mut Vec<Measurement>) {
    if let Some(newest) = results.iter().filter_map(|result| result.run.clone()).max() {
        return results.retain(|result| result.run.as_ref() == Some(&newest));
    }
    let point = |it: &Measurement| {
        (it.layout.name(), it.series.speculation.clone(), Text::from(it.job_name()), it.figures.conc)
    };
    let mut newest: HashMap<_, Option<Text>> = HashMap::default();
    for result in results.iter() {
        let time = newest.entry(point(result)).or_default();
        *time = time.take().max(result.figures.time.clone());
    }
    results.retain(|result| result.figures.time.is_none() || result.figures.time == newest[&point(result)]);
}

impl Curve {
    fn new(series: Series, older_results: usize, results: Vec<Measurement>, coverage: Option<&Coverage>) -> Self {
        let points = sorted_points(&series, results);
        let frontier = undominated(&points.iter().map(Point::position).collect::<Vec<_>>());
        let mut curve = Self { series, points, frontier, older_results, missing: Vec::new(), next: Vec::new() };
        for &at in &curve.frontier {
            curve.points[at].is_on_frontier = true;
        }
        for at in curve.review_frontier(&|_| true) {
            curve.points[at].counts_for_review = true;
        }
        curve.mark_queues();
        curve.mark_dominated();
        curve.missing = coverage.map(|coverage| curve.missing_of(coverage)).unwrap_or_default();
        curve.next = advice::next(&curve);
        curve
    }

    /// The indices of the sound points that no other sound point beats, by rising tokens/s/user.
    pub(super) fn sound_frontier(&self) -> Vec<usize> {
        self.frontier_of(&|at| self.points[at].is_sound(), &Point::position)
    }

    /// The frontier of some points on throughput against latency. Files without a latency give the usual frontier.
    pub(super) fn review_frontier(&self, counts: &dyn Fn(usize) -> bool) -> Vec<usize> {
        let latency = |point: &Point| point.result.figures.review_latency.or(point.result.figures.mean_latency);
        if self.points.iter().all(|point| latency(point).is_some()) {
            self.frontier_of(counts, &|point| (-latency(point).unwrap_or_default(), point.result.tokens_per_gpu))
        } else {
            self.frontier_of(counts, &Point::position)
        }
    }

    pub(super) fn frontier_of(
        &self,
        counts: &dyn Fn(usize) -> bool,
        position: &dyn Fn(&Point) -> Position,
    ) -> Vec<usize> {
        let indices: Vec<usize> = (0..self.points.len()).filter(|at| counts(*at)).collect();
        let positions: Vec<Position> = indices.iter().map(|at| position(&self.points[*at])).collect();
        undominated(&positions).into_iter().map(|at| indices[at]).collect()
    }

    pub(super) fn review_points(&self) -> usize {
        self.points.iter().filter(|point| point.counts_for_review).count()
    }

    pub(super) fn spline(&self) -> Spline {
        Spline::through(&self.frontier.iter().map(|at| self.points[*at].position()).collect::<Vec<_>>())
    }

    /// The slower and the faster point around each gap.
    pub(super) fn gaps(&self) -> impl Iterator<Item = [&Point; 2]> {
        let neighbours = self.frontier.windows(2).map(|pair| [&self.points[pair[0]], &self.points[pair[1]]]);
        neighbours.filter(|[slower, faster]| is_gap(slower.position(), faster.position()))
    }

    /// The job that lists an advised point already.
    pub(super) fn job_without_result<'c>(&'c self, advice: &Advice) -> Option<&'c Arc<Listed>> {
        let beside = &self.points[advice.beside];
        let lists_it = |(listed, points): &&(Arc<Listed>, Vec<i64>)| {
            points.contains(&advice.conc) && listed.layout.agrees_with(&beside.result.layout)
        };
        let in_own_band = beside.listed().filter(|listed| listed.all_points.contains(&advice.conc));
        self.missing.iter().find(lists_it).map(|(listed, _)| listed).or(in_own_band)
    }

    /// The first and the last day of its results.
    pub(super) fn dates(&self) -> Option<(&str, &str)> {
        let dates = || self.points.iter().filter_map(|point| point.result.date());
        dates().min().zip(dates().max())
    }

    /// The points of each layout.
    pub(super) fn layouts(&self) -> impl Iterator<Item = &[Point]> {
        self.points.chunk_by(|a, b| a.layout_index == b.layout_index)
    }

    fn mark_dominated(&mut self) {
        // A point that only queues is worth no run itself, so it is named only if no other point is better.
        let without_queue = |at: usize| self.points[at].is_sound() && self.points[at].queue.is_none();
        let frontiers = [self.frontier_of(&without_queue, &Point::position), self.sound_frontier()];
        for at in 0..self.points.len() {
            let (speed, throughput) = self.points[at].position();
            let better = frontiers.iter().find_map(|frontier| {
                // The slowest of the clearly faster points has the most throughput among them.
                let first = frontier.partition_point(|other| self.points[*other].position().0 <= NOISE * speed);
                frontier.get(first).filter(|other| self.points[**other].position().1 > NOISE * throughput)
            });
            self.points[at].dominated_by = better.copied().filter(|_| self.points[at].is_sound());
        }
    }

    fn mark_queues(&mut self) {
        let mut best: HashMap<(usize, Option<Text>), usize> = HashMap::default();
        for at in 0..self.points.len() {
            let point = &self.points[at];
            let servers = (point.layout_index, point.result.run.clone());
            let so_far = best.get(&servers).map(|other| (*other, &self.points[*other]));
            let queue = point.find_queue(so_far.filter(|(_, lower)| lower.conc() < point.conc()));
            let is_best = so_far.is_none_or(|(_, other)| other.result.tokens_per_gpu < point.result.tokens_per_gpu);
            if is_best && queue.is_none() && point.is_sound() {
                best.insert(servers, at);
            }
            self.points[at].queue = queue;
        }
    }

    fn missing_of(&self, coverage: &Coverage) -> Vec<(Arc<Listed>, Vec<i64>)> {
        let linked = self.points.iter().filter_map(|point| point.result.link.as_ref()).flat_map(Link::jobs);
        let linked: HashSet<&Series> = linked.map(|listed| &listed.series).collect();
        let mut missing: Vec<(Arc<Listed>, Vec<i64>)> = Vec::new();
        for (listed, points) in coverage.missing() {
            let both = listed.series.is_disaggregated.zip(self.series.is_disaggregated);
            let fits = both.is_none_or(|(own, other)| own == other) && listed.can_give(&self.series);
            match missing.last_mut() {
                _ if !fits && !linked.contains(&listed.series) => {}
                Some((last, all)) if last.is_beside(listed) => all.extend(points),
                _ => missing.push((Arc::clone(listed), points.clone())),
            }
        }
        missing
    }
}

fn sorted_points(series: &Series, results: Vec<Measurement>) -> Vec<Point> {
    let mut layouts: IndexMap<Text, Vec<Measurement>> = IndexMap::new();
    for result in results {
        let mut name = result.layout.name();
        if series.pools_speculation() && result.series.speculation != "none" {
            name = format!("{name} {}", result.series.speculation).into();
        }
        layouts.entry(name).or_default().push(result);
    }
    let mut layouts: Vec<(Text, Vec<Measurement>)> = layouts.into_iter().flat_map(split_by_job).collect();
    let top_speed = |results: &[Measurement]| results.iter().map(|it| it.figures.tokens_per_user).fold(0.0, f64::max);
    layouts.sort_by_cached_key(|(name, results)| (std::cmp::Reverse(top_speed(results).to_bits()), name.clone()));

    let mut points = Vec::new();
    for (layout_index, (layout, mut results)) in layouts.into_iter().enumerate() {
        results.sort_by_cached_key(|result| (result.figures.conc, result.figures.time.clone()));
        points.extend(results.into_iter().map(|result| Point {
            result,
            layout: layout.clone(),
            layout_index,
            is_on_frontier: false,
            counts_for_review: false,
            dominated_by: None,
            queue: None,
        }));
    }
    points
}

/// Jobs of one layout that measure the same concurrency are alternatives, so each gets its name beside the layout's.
fn split_by_job((layout, results): (Text, Vec<Measurement>)) -> Vec<(Text, Vec<Measurement>)> {
    let mut names: HashMap<i64, &str> = HashMap::default();
    if results.iter().all(|it| *names.entry(it.figures.conc).or_insert(it.job_name()) == it.job_name()) {
        return vec![(layout, results)];
    }
    let mut jobs: IndexMap<Text, Vec<Measurement>> = IndexMap::new();
    for result in results {
        jobs.entry(format!("{layout} {}", result.job_name()).trim_end().into()).or_default().push(result);
    }
    jobs.into_iter().collect()
}
