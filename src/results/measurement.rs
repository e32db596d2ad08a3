//! One result, the same whichever file it came from.

use std::fmt;
use std::sync::Arc;

use super::join::Link;
use super::layout::Layout;
use super::read::JobFolder;
use super::series::Series;
use crate::base::source::{SourceFile, normalize};
use crate::base::value::Text;

/// InferenceX's client sends this many requests for each unit of concurrency.
const REQUESTS_PER_USER: f64 = 10.0;
/// The last requests of a benchmark run below its concurrency, which makes it this much longer.
const TAIL_FACTOR: f64 = 1.03;

#[derive(Clone)]
pub(crate) struct Measurement {
    pub(super) series: Series,
    pub(super) layout: Layout,
    pub(super) figures: Figures,
    /// Input and output tokens in a second, over the GPUs of `layout`.
    pub(super) tokens_per_gpu: f64,
    /// For a published row, the date of the run that the site shows it with.
    pub(super) run: Option<Text>,
    pub(super) image: Option<Text>,
    pub(super) run_url: Option<Text>,
    pub(super) place: Place,
    pub(super) job: Option<Arc<JobFolder>>,
    pub(super) link: Option<Link>,
}

/// What a client measures without knowing the GPUs. Times are in seconds.
#[derive(Clone, Default)]
pub(super) struct Figures {
    pub(super) conc: i64,
    pub(super) tokens_per_user: f64,
    pub(super) mean_ttft: Option<f64>,
    pub(super) mean_latency: Option<f64>,
    /// The end-to-end latency that InferenceX's review counts on: the median, or P90 if agentic.
    pub(super) review_latency: Option<f64>,
    /// Known only where the client always has `conc` requests in flight, which Little's law needs.
    pub(super) tokens_per_request: Option<f64>,
    pub(super) requests: Option<Requests>,
    pub(super) duration: Option<f64>,
    /// `YYYY-MM-DD`, and the time of day if the file has one.
    pub(super) time: Option<Text>,
}

#[derive(Clone, Copy)]
pub(super) struct Requests {
    pub(super) sent: i64,
    pub(super) failed: i64,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Place {
    pub(super) file: Arc<str>,
    /// From 1, or 0 for the whole file.
    pub(super) line: usize,
}

impl Measurement {
    pub(super) fn new(series: Series, layout: Layout, figures: Figures, tokens_per_gpu: f64, place: Place) -> Self {
        let (run, image, run_url, job, link) = Default::default();
        Self { series, layout, figures, tokens_per_gpu, run, image, run_url, place, job, link }
    }

    pub(super) fn date(&self) -> Option<&str> {
        self.figures.time.as_deref()?.split(' ').next()
    }

    /// Two recipes may have the same layout, and only a job folder tells them apart.
    pub(super) fn job_name(&self) -> &str {
        self.job.as_ref().map_or("", |job| &job.name)
    }

    /// The time of measuring, without start-up and warm-up. It is an estimate unless the file has a duration.
    pub(super) fn gpu_hours(&self) -> Option<f64> {
        let Figures { duration, mean_latency, tokens_per_request, .. } = self.figures;
        let estimate = tokens_per_request.and(mean_latency).map(|latency| TAIL_FACTOR * REQUESTS_PER_USER * latency);
        Some(duration.or(estimate)? * self.layout.gpus as f64 / 3600.0)
    }

    /// The throughput over what Little's law gives for its concurrency and latency.
    pub(super) fn share_of_expected_throughput(&self) -> Option<f64> {
        let Figures { conc, tokens_per_request, mean_latency, .. } = self.figures;
        Some(self.tokens_per_gpu * self.layout.gpus as f64 * mean_latency? / (conc as f64 * tokens_per_request?))
    }

    /// The part of a request's time that passes before its first token.
    pub(super) fn waiting_share(&self) -> Option<f64> {
        Some((self.figures.mean_ttft? / self.figures.mean_latency?).min(1.0))
    }
}

impl Figures {
    /// The same for one result in any format, since each format copies these from the client.
    pub(super) fn identity(&self) -> (i64, u32, u32) {
        let bits = |figure: f64| (figure as f32).to_bits();
        (self.conc, bits(self.tokens_per_user), bits(self.mean_latency.unwrap_or_default()))
    }
}

impl Place {
    pub(super) fn of(file: &SourceFile, offset: u32) -> Self {
        Self { file: normalize(&file.path).display().to_string().into(), line: file.line(offset as usize) }
    }

    pub(super) fn at(&self, line: usize) -> Self {
        Self { file: Arc::clone(&self.file), line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 { f.write_str(&self.file) } else { write!(f, "{}:{}", self.file, self.line) }
    }
}
