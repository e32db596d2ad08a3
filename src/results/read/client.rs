//! What a benchmark client writes, and the rows of srt-slurm's rollup. Neither tells what served the requests.

use std::sync::Arc;

use super::JobFolder;
use super::name::Name;
use super::record::Record;
use crate::catalog::RESULT_NAMES;
use crate::results::layout::Layout;
use crate::results::measurement::{Figures, Measurement, Place, Requests};
use crate::results::series::Series;

/// With fewer requests than this for each user, much of the run is below its concurrency.
const STEADY_REQUESTS_PER_USER: i64 = 4;

pub(super) struct ClientResult {
    pub(super) figures: Figures,
    pub(super) place: Place,
    /// Tokens in a second, over the whole deployment.
    throughput: f64,
    series: Series,
    layout: Option<Layout>,
    job: Option<Arc<JobFolder>>,
}

impl ClientResult {
    pub(super) fn read(
        record: &Record,
        name: &Name,
        job: Option<Arc<JobFolder>>,
        place: Place,
    ) -> Result<Self, String> {
        let figures = figures(record, name)?;
        let throughput = match record.figure("total_token_throughput")? {
            Some(throughput) => Some(throughput),
            None => total_tokens(record)?.zip(figures.duration).map(|(tokens, seconds)| tokens / seconds),
        };
        let throughput = throughput.ok_or("the result has no throughput (`total_token_throughput`)")?;

        let mut series = name.series();
        if let Some(job) = &job {
            let workload = series.workload.or(job.series.workload).filter(|_| series.dataset.is_empty());
            series = Series { workload, dataset: series.dataset, ..job.series.clone() };
        }
        if let Some(model) = record.text("model_id").filter(|_| series.model.is_empty()) {
            series.model = RESULT_NAMES.model(&model);
        }
        // The name and the rollup count the whole nodes of an aggregated job, so the job's own count comes first.
        let layout = job.as_ref().and_then(|job| job.layout.clone()).or(rollup_layout(record)?).or(name.layout());
        Ok(Self { figures, place, throughput, series, layout, job })
    }

    pub(super) fn into_measurement(self) -> Result<Measurement, &'static str> {
        let layout = self.layout.ok_or(
            "the result does not tell its GPUs: keep it in its job's folder or beside its `agg_` row, \
             or put `gpus_N` in its name",
        )?;
        let tokens_per_gpu = self.throughput / layout.gpus as f64;
        let mut figures = self.figures;
        figures.time = figures.time.or_else(|| self.job.as_ref()?.submitted.clone());
        let image = self.job.as_ref().and_then(|job| job.image.clone());
        Ok(Measurement {
            image,
            job: self.job,
            ..Measurement::new(self.series, layout, figures, tokens_per_gpu, self.place)
        })
    }
}

fn figures(record: &Record, name: &Name) -> Result<Figures, String> {
    let (sent, completed) = (record.count("num_prompts")?, record.count("completed")?);
    if completed == Some(0) {
        return Err("every request failed, so there is nothing to place".into());
    }
    let conc = record.concurrency("max_concurrency")?.or(record.concurrency("conc")?).or(name.number("concurrency"));
    let conc = conc.ok_or("the result has no concurrency (`max_concurrency`)")?;
    let tokens_per_user =
        record.figure("median_tpot_ms")?.map(|pause| 1000.0 / pause).or(record.figure("median_intvty")?);
    let seconds = |field| record.figure(field).map(|milliseconds| Some(milliseconds? / 1000.0));

    let is_paced = record.text("request_rate").is_some_and(|rate| rate != "inf");
    let steady_requests = completed.filter(|count| !is_paced && *count >= STEADY_REQUESTS_PER_USER * conc);
    Ok(Figures {
        conc,
        tokens_per_user: tokens_per_user.ok_or("the result has no time between tokens (`median_tpot_ms`)")?,
        mean_ttft: seconds("mean_ttft_ms")?,
        mean_latency: seconds("mean_e2el_ms")?,
        review_latency: seconds("median_e2el_ms")?,
        tokens_per_request: total_tokens(record)?.zip(steady_requests).map(|(tokens, count)| tokens / count as f64),
        requests: sent.zip(completed).map(|(sent, completed)| Requests { sent, failed: (sent - completed).max(0) }),
        duration: record.figure("duration")?,
        time: record.time("date")?,
    })
}

fn total_tokens(record: &Record) -> Result<Option<f64>, String> {
    let tokens = record.figure("total_input_tokens")?.zip(record.figure("total_output_tokens")?);
    Ok(tokens.map(|(input, output)| input + output))
}

fn rollup_layout(record: &Record) -> Result<Option<Layout>, String> {
    Ok(match record.size("num_prefill_gpu")?.zip(record.size("num_decode_gpu")?) {
        Some((prefill, decode)) => Some(Layout::of_prefill_and_decode(prefill, decode)),
        None => record.size("total working gpu count")?.map(Layout::of_gpus),
    })
}
