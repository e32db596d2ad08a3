//! A row of InferenceX: from its CI, its API or its site's CSV.

use super::name::Name;
use super::record::{Record, SIZES};
use crate::catalog::{RESULT_NAMES, Spellings};
use crate::engine::RoleKind;
use crate::results::layout::{Layout, Pool, Sizes};
use crate::results::measurement::{Figures, Measurement, Place, Requests};
use crate::results::series::{Series, hardware_name};
use crate::srt::Workload;

/// The client draws each length from 80% to 100% of the stated one.
const MEAN_LENGTH_SHARE: f64 = 0.9;

pub(super) fn read(record: &Record, name: &Name, place: Place) -> Result<Measurement, String> {
    let series = series(record, name)?;
    let figures = figures(record, series.workload)?;
    let tokens_per_gpu = record.figure("tput_per_gpu")?.ok_or("the row has no throughput per GPU (`tput_per_gpu`)")?;
    let layout = layout(record, series.is_disaggregated == Some(true))?;
    let layout = layout.filter(|layout| layout.gpus > 0).ok_or("the row does not tell its GPUs (`tp`)")?;
    Ok(Measurement {
        run: record.time("curve_date")?.or_else(|| figures.time.clone()),
        image: record.text("image"),
        run_url: record.text("run_url"),
        ..Measurement::new(series, layout, figures, tokens_per_gpu, place)
    })
}

fn series(record: &Record, name: &Name) -> Result<Series, String> {
    let names = &*RESULT_NAMES;
    let named = |field, spellings: &Spellings| record.text(field).map(|text| spellings.name(&text));
    let framework = named("framework", &names.frameworks).unwrap_or_default();
    let is_agentic = record.text("benchmark_type").is_some_and(|kind| kind.starts_with("agentic"));
    let workload = match record.size("isl")?.zip(record.size("osl")?) {
        _ if is_agentic => Some(Workload::Agentic),
        Some((isl, osl)) => Some(Workload::Fixed { isl, osl }),
        // The oldest rows have their lengths only in the name of their file.
        None => name.workload(),
    };
    let model = record.text("infmax_model_prefix").or_else(|| record.text("model"));
    Ok(Series {
        model: model.map_or_else(|| name.stem.as_str().into(), |model| names.model(&model)),
        hardware: record.text("hardware").map(|label| hardware_name(&label)).unwrap_or_default(),
        precision: named("precision", &names.precisions).unwrap_or_default(),
        speculation: named("spec_method", &names.speculation).unwrap_or_else(|| "none".into()),
        // The oldest rows have no such field, and ran Dynamo only for disaggregation.
        is_disaggregated: Some(record.switch("disagg")?.unwrap_or(framework.starts_with("dynamo-"))),
        framework,
        offloads: record.text("offload_mode").is_some_and(|mode| !["none", "off", "false"].contains(&mode.as_str())),
        workload,
        ..Series::default()
    })
}

fn figures(record: &Record, workload: Option<Workload>) -> Result<Figures, String> {
    let [speed, pause, latency] = match workload {
        Some(Workload::Agentic) => ["p90_intvty", "p90_itl", "p90_e2el"],
        _ => ["median_intvty", "median_tpot", "median_e2el"],
    };
    let (stated, pause_length) = (record.figure(speed)?, record.figure(pause)?);
    let tokens_per_user = stated.or(pause_length.map(f64::recip));
    let tokens_per_user =
        tokens_per_user.ok_or_else(|| format!("the row has no tokens/s/user (`{speed}` or `{pause}`)"))?;
    // The site's CSV says `(ms)` over seconds. The pause between tokens shows which unit a row really has.
    let per_second = if pause_length.is_some_and(|pause| pause * tokens_per_user > 100.0) { 1000.0 } else { 1.0 };
    let seconds = |field| record.figure(field).map(|time| Some(time? / per_second));
    let requests =
        record.count("num_requests_successful")?.zip(record.count("request_accounting.records_error_dropped")?);
    Ok(Figures {
        conc: record.concurrency("conc")?.ok_or("the row has no concurrency (`conc`)")?,
        tokens_per_user,
        mean_ttft: seconds("mean_ttft")?,
        mean_latency: seconds("mean_e2el")?,
        review_latency: seconds(latency)?,
        tokens_per_request: match workload {
            Some(Workload::Fixed { isl, osl }) => Some(MEAN_LENGTH_SHARE * (isl + osl) as f64),
            _ => None,
        },
        requests: requests.map(|(completed, failed)| Requests { sent: completed + failed, failed }),
        duration: record.figure("duration")?,
        time: record.time("date")?,
    })
}

fn layout(record: &Record, is_disaggregated: bool) -> Result<Option<Layout>, String> {
    let [own, prefill, decode] = SIZES;
    let is_multinode = record.switch("is_multinode")?.unwrap_or(is_disaggregated && record.has("num_prefill_gpu"));
    if !is_multinode {
        // The API repeats one node's sizes under both roles, and its counts of GPUs are TP times EP.
        let sizes = sizes(record, if record.has("decode_tp") { decode } else { own })?;
        // Old disaggregated rows give all their GPUs as the TP size.
        return Ok(if is_disaggregated { sizes.tp.map(Layout::of_gpus) } else { Layout::of_one_worker(sizes) });
    }
    let prefill = pool(record, RoleKind::Prefill, prefill, "num_prefill_gpu")?;
    let mut decode = pool(record, RoleKind::Decode, decode, "num_decode_gpu")?;
    if let (Some(decode), false) = (&mut decode, record.has("decode_tp")) {
        // The site's CSV has only these sizes of the decode workers. Its `TP` counts all GPUs.
        decode.sizes = Sizes { tp: None, ..sizes(record, own)? };
    }
    let is_repeated = |one: &Pool, other: &Pool| !is_disaggregated && *one == Pool { kind: one.kind, ..*other };
    Ok(match (prefill, decode) {
        (Some(prefill), Some(decode)) if !is_repeated(&prefill, &decode) => {
            Some(Layout::of_pools(vec![prefill, decode]))
        }
        (Some(only), _) | (_, Some(only)) => Some(Layout::of_pools(vec![Pool { kind: RoleKind::Agg, ..only }])),
        (None, None) => record.size("tp")?.map(Layout::of_gpus),
    })
}

/// `None` for a role without workers.
fn pool(record: &Record, kind: RoleKind, fields: [&str; 7], gpus: &str) -> Result<Option<Pool>, String> {
    let [.., workers] = fields;
    let pool = Pool { kind, gpus: 0, workers: record.count(workers)?, sizes: sizes(record, fields)? };
    let gpus = record.count(gpus)?.or(pool.implied_gpus());
    Ok(gpus.filter(|gpus| *gpus > 0 && pool.workers != Some(0)).map(|gpus| Pool { gpus, ..pool }))
}

fn sizes(record: &Record, [tp, ep, pp, dcp, pcp, dp_attention, _]: [&str; 7]) -> Result<Sizes, String> {
    Ok(Sizes {
        tp: record.size(tp)?,
        ep: record.size(ep)?,
        pp: record.size(pp)?,
        dcp: record.size(dcp)?,
        pcp: record.size(pcp)?,
        dp_attention: record.switch(dp_attention)?,
    })
}
