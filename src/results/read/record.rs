//! The few fields that are kept of one JSON object or CSV row, under one name whatever the format calls them.

use std::sync::LazyLock;

use compact_str::{ToCompactString, format_compact};
use foldhash::HashMap;

use crate::base::limits;
use crate::base::value::Text;

/// Each field, and then its other spellings: a path in JSON, or a CSV heading in lower case and without its unit.
const FIELDS: &[&[&str]] = &[
    // A row of InferenceX.
    &["model"],
    &["infmax_model_prefix"],
    &["hardware", "hw"],
    &["framework"],
    &["precision"],
    &["spec_method", "spec_decoding", "spec decoding", "mtp"],
    &["disagg", "disaggregated"],
    &["is_multinode", "is multinode"],
    &["offload_mode", "kv_offloading"],
    &["benchmark_type", "scenario_type"],
    &["isl"],
    &["osl"],
    &["conc", "concurrency"],
    &["image"],
    &["date"],
    &["curve_date"],
    &["run_url", "run url"],
    &["num_prefill_gpu", "num prefill gpus", "prefill working gpu count"],
    &["num_decode_gpu", "num decode gpus", "decode working gpu count"],
    &["tput_per_gpu", "throughput/gpu", "request_metrics.throughput.per_gpu.total_tput_tps"],
    &["median_intvty", "median interactivity", "output token throughput per user"],
    &["median_tpot", "median tpot"],
    &["p90_intvty", "p90 interactivity", "request_metrics.latency.intvty.p90"],
    &["p90_itl", "p90 itl", "request_metrics.latency.itl.p90"],
    &["mean_ttft", "mean ttft", "request_metrics.latency.ttft.mean"],
    &["mean_e2el", "mean e2e latency", "request_metrics.latency.e2el.mean"],
    &["median_e2el", "median e2e latency"],
    &["p90_e2el", "p90 e2e latency", "request_metrics.latency.e2el.p90"],
    &["num_requests_successful"],
    &["request_accounting.records_error_dropped"],
    &["duration", "duration_seconds", "request_metrics.throughput.duration_seconds"],
    &["dp_attention", "dp attention"],
    // What the benchmark client and srt-slurm's rollup write.
    &["model_id"],
    &["max_concurrency"],
    &["request_rate"],
    &["num_prompts"],
    &["completed"],
    &["total_input_tokens", "total_input"],
    &["total_output_tokens", "total_output"],
    &["total_token_throughput", "total token throughput"],
    &["median_tpot_ms"],
    &["mean_ttft_ms"],
    &["mean_e2el_ms"],
    &["median_e2el_ms"],
    &["config"],
    &["total working gpu count"],
];

/// The names of a worker's sizes, for one node and for each role.
pub(super) const SIZES: [[&str; 7]; 3] = [
    ["tp", "ep", "pp", "dcp_size", "pcp_size", "dp_attention", "num_workers"],
    [
        "prefill_tp",
        "prefill_ep",
        "prefill_pp",
        "prefill_dcp_size",
        "prefill_pcp_size",
        "prefill_dp_attention",
        "prefill_num_workers",
    ],
    [
        "decode_tp",
        "decode_ep",
        "decode_pp",
        "decode_dcp_size",
        "decode_pcp_size",
        "decode_dp_attention",
        "decode_num_workers",
    ],
];

/// The API keeps its figures in this map, and other formats beside the other fields.
const METRICS: &str = "metrics";

static SPELLINGS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let mut spellings: HashMap<&str, &str> = SIZES.as_flattened().iter().map(|name| (*name, *name)).collect();
    spellings.insert(METRICS, METRICS);
    for field in FIELDS {
        for spelling in *field {
            spellings.insert(spelling, field[0]);
            spellings.extend(spelling.match_indices('.').map(|(end, _)| (&spelling[..end], &spelling[..end])));
        }
    }
    spellings
});

/// The field that a spelling stands for, or the map that leads to one.
pub(super) fn field_named(spelling: &str) -> Option<&'static str> {
    let inner = spelling.strip_prefix(METRICS).and_then(|rest| rest.strip_prefix('.'));
    SPELLINGS.get(inner.unwrap_or(spelling)).copied()
}

pub(super) enum Cell {
    Number(f64),
    Text(Text),
}

/// Each error of its methods completes a message that names the record's place.
#[derive(Default)]
pub(super) struct Record {
    pub(super) line: usize,
    pub(super) cells: Vec<(&'static str, Cell)>,
    /// It is a row of a table with `;` between the cells, which spreadsheets write where `,` is the decimal mark.
    pub(super) has_decimal_comma: bool,
}

impl Record {
    fn cell(&self, name: &str) -> Option<&Cell> {
        self.cells.iter().find(|(field, _)| *field == name).map(|(_, cell)| cell)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.cell(name).is_some()
    }

    pub(super) fn text(&self, name: &str) -> Option<Text> {
        match self.cell(name)? {
            Cell::Number(number) => Some(number.to_compact_string()),
            Cell::Text(text) => Some(text.clone()),
        }
    }

    /// A figure that was measured. The clients write 0 for one that was not.
    pub(super) fn figure(&self, name: &str) -> Result<Option<f64>, String> {
        Ok(self.number(name)?.filter(|number| *number > 0.0))
    }

    fn number(&self, name: &str) -> Result<Option<f64>, String> {
        /// No rate, time or count of a benchmark comes near these, and no product of a few of them overflows.
        const PLAUSIBLE: std::ops::RangeInclusive<f64> = 1e-12..=1e15;
        let number = match self.cell(name) {
            None => return Ok(None),
            Some(Cell::Number(number)) => Ok(*number),
            Some(Cell::Text(text)) if self.has_decimal_comma => text.replace(',', ".").parse(),
            Some(Cell::Text(text)) => text.parse(),
        };
        match number {
            Ok(number) if number == 0.0 || PLAUSIBLE.contains(&number) => Ok(Some(number)),
            Ok(_) => Err(self.wrong(name, "is negative or out of all range")),
            Err(_) => Err(self.wrong(name, "is no plain number, such as 1234.5")),
        }
    }

    pub(super) fn count(&self, name: &str) -> Result<Option<i64>, String> {
        let Some(number) = self.number(name)? else { return Ok(None) };
        // `1.000` is one in some countries, and a thousand in others.
        let is_grouped = |text: &Text| text.rsplit_once(['.', ',']).is_some_and(|(_, digits)| digits.len() == 3);
        if number.fract() != 0.0 || matches!(self.cell(name), Some(Cell::Text(text)) if is_grouped(text)) {
            return Err(self.wrong(name, "is no plain whole number, such as 1024"));
        }
        Ok(Some(number as i64))
    }

    /// A count of which 0 means that there is none.
    pub(super) fn size(&self, name: &str) -> Result<Option<i64>, String> {
        Ok(self.count(name)?.filter(|count| *count > 0))
    }

    pub(super) fn concurrency(&self, name: &str) -> Result<Option<i64>, String> {
        match self.size(name)? {
            Some(conc) if conc > limits::CONC.max as i64 => Err(self.wrong(name, "is past the concurrency limit")),
            conc => Ok(conc),
        }
    }

    pub(super) fn switch(&self, name: &str) -> Result<Option<bool>, String> {
        match self.text(name).map(|text| text.to_ascii_lowercase()).as_deref() {
            None => Ok(None),
            Some("true" | "yes" | "1") => Ok(Some(true)),
            Some("false" | "no" | "0") => Ok(Some(false)),
            Some(_) => Err(self.wrong(name, "is neither true nor false")),
        }
    }

    /// `YYYY-MM-DD`, with the time of day if the text has the client's form `YYYYMMDD-HHMMSS`.
    pub(super) fn time(&self, name: &str) -> Result<Option<Text>, String> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let shape: String = text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
        if shape.starts_with("0000-00-00") || shape.starts_with("0000/00/00") {
            Ok(Some(text[..10].replace('/', "-").into()))
        } else if shape == "00000000-000000" {
            Ok(Some(format_compact!("{}-{}-{} {}", &text[..4], &text[4..6], &text[6..8], &text[9..])))
        } else {
            Err(self.wrong(name, "is not in the form YYYY-MM-DD"))
        }
    }

    fn wrong(&self, name: &str, why: &str) -> String {
        let text: String = self.text(name).unwrap_or_default().chars().take(40).collect();
        format!("`{name}` is `{text}`, which {why}")
    }
}
