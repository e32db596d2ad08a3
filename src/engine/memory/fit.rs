//! The figures of an estimate that commands and the editor show.

use serde_json::json;

use super::{GIB, request_length};
use crate::base::wording::counted;
use crate::engine::Worker;

/// What one worker holds. `None` stands for a figure that is not known.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fit {
    /// On one GPU.
    pub(crate) weights_bytes: Option<i64>,
    pub(crate) kv_bytes: Option<i64>,
    /// In one rank.
    pub(crate) kv_tokens: Option<i64>,
    /// In the whole worker, whatever its cap.
    pub(crate) requests: Option<i64>,
}

impl Fit {
    /// `lengths` are those of a request's input and output.
    pub(crate) fn of(worker: &Worker, lengths: Option<(i64, i64)>) -> Self {
        let Some(memory) = worker.memory() else { return Self::default() };
        Self {
            weights_bytes: Some(memory.weights as i64),
            kv_bytes: memory.kv_bytes().map(|bytes| bytes as i64),
            kv_tokens: memory.kv_tokens(),
            requests: lengths.and_then(|lengths| memory.requests(request_length(worker, lengths))),
        }
    }

    pub(crate) fn to_json(self) -> serde_json::Value {
        json!({
            "weights_bytes": self.weights_bytes,
            "kv_bytes": self.kv_bytes,
            "kv_tokens": self.kv_tokens,
            "requests": self.requests,
        })
    }

    /// "about 81.2 GiB of weights and 30.5 GiB of KV cache on each GPU; 466k tokens in each rank; 50 requests fit"
    pub(crate) fn describe(self) -> Option<String> {
        let weights = gib(self.weights_bytes?);
        let Some(pool) = self.kv_bytes else {
            return Some(format!("about {weights} GiB of weights on each GPU; the KV cache is not estimated"));
        };
        let mut text = format!("about {weights} GiB of weights and {} GiB of KV cache on each GPU", gib(pool));
        text.extend(self.kv_tokens.map(|tokens| format!("; {} tokens in each rank", rounded(tokens))));
        text.extend(self.requests.map(|requests| format!("; room for {}", counted(requests, "request"))));
        Some(text)
    }
}

/// Bytes as GiB with one decimal.
pub(crate) fn gib(bytes: i64) -> String {
    format!("{:.1}", bytes as f64 / GIB)
}

/// A count with about three digits: 950, 466k, 2.81M.
pub(crate) fn rounded(count: i64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..999_500 => format!("{:.0}k", count as f64 / 1e3),
        _ => format!("{:.2}M", count as f64 / 1e6),
    }
}
