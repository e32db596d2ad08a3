//! How many bytes a model's weights take.

use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Checkpoint {
    estimate: f64,
    other_bytes_per_param: f64,
}

/// Sizes in bytes of one copy of a model.
pub(crate) struct Weights {
    pub(crate) bits: u32,
    /// With every parameter at the quantised width.
    pub(crate) at_least: f64,
    /// With the layers that real checkpoints keep wider.
    pub(crate) likely: f64,
    /// What each further attention DP rank adds to `likely`.
    pub(crate) attention: f64,
}

impl Weights {
    /// A precision is only a label, so the narrowest that any hint names counts, and the official checkpoint's too.
    pub(super) fn smallest<'a, 'b>(
        params: f64,
        attention_params: f64,
        checkpoints: impl Iterator<Item = (&'a str, &'a Checkpoint)> + Clone,
        hints: impl Iterator<Item = &'b str>,
    ) -> Self {
        let official = checkpoints.clone().next().and_then(|(precision, _)| bits(precision));
        let bits_used = hints.filter_map(bits).min().unwrap_or(4).min(official.unwrap_or(16));
        // Four-bit formats add a scale to each block of 32.
        let at_least = params * if bits_used == 4 { 17.0 / 32.0 } else { f64::from(bits_used / 8) };
        let same_width = checkpoints.filter(|(precision, _)| bits(precision) == Some(bits_used));
        let smallest = same_width.map(|(_, checkpoint)| checkpoint).min_by(|a, b| a.estimate.total_cmp(&b.estimate));
        Self {
            bits: bits_used,
            at_least,
            likely: smallest.map_or(at_least, |checkpoint| checkpoint.estimate),
            attention: smallest.map_or(0.0, |checkpoint| attention_params * checkpoint.other_bytes_per_param),
        }
    }
}

/// The narrowest width that a text names.
fn bits(text: &str) -> Option<u32> {
    const WIDTHS: [(u32, &[&str]); 3] =
        [(4, &["fp4", "int4", "w4a", "awq", "gptq"]), (8, &["fp8", "int8", "w8a"]), (16, &["bf16", "fp16"])];
    let text = crate::base::value::Text::from(text).to_ascii_lowercase();
    WIDTHS.iter().find(|(_, names)| names.iter().any(|name| text.contains(name))).map(|(bits, _)| *bits)
}
