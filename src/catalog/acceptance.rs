//! The accepted lengths that InferenceX measured once and pins in its runs.

use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Deserialize)]
struct Curve {
    model: String,
    method: String,
    lengths: Vec<f64>,
}

/// Each curve measured for a model of the catalog and a method. Its first length is for one drafted token.
pub(crate) fn golden_lengths(model: &str, method: &str) -> impl Iterator<Item = &'static [f64]> + Clone {
    #[derive(Deserialize)]
    struct File {
        curves: Vec<Curve>,
    }
    static FILE: LazyLock<File> = LazyLock::new(|| super::parse(include_str!("../../catalog/acceptance.json")));
    let curves = FILE.curves.iter().filter(move |curve| curve.model == model && curve.method == method);
    curves.map(|curve| curve.lengths.as_slice())
}
