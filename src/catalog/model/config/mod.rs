//! Reads a checkpoint's `config.json`, and the `hf_quant_config.json` beside it.

mod architectures;
mod json;
mod layers;
mod modules;
mod quantization;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use self::json::{Document, Section};
use super::checkpoint::Checkpoint;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Files, Sources, Span, Unreadable};

const FILE_NAME: &str = "config.json";
const QUANTIZATION_FILE_NAME: &str = "hf_quant_config.json";

pub(crate) enum ConfigError {
    Unreadable(Unreadable),
    Fault(Diagnostic),
}

/// Reads the config at a path, or the one in that folder. The facts get `named_at` as their place.
pub(crate) fn read_config(
    path: &Path,
    named_at: Span,
    files: &dyn Files,
    sources: &mut Sources,
) -> Result<Checkpoint, ConfigError> {
    let path = if files.is_folder(path) { path.join(FILE_NAME) } else { path.to_owned() };
    let bytes = files.bytes(&path).map_err(ConfigError::Unreadable)?;
    let beside = quantization_file(&path);
    let quantization = match files.bytes(&beside) {
        Ok(bytes) => Some(sources.add(beside, bytes).map_err(ConfigError::Fault)?),
        Err(unreadable) if unreadable.error.kind() == ErrorKind::NotFound => None,
        Err(unreadable) => return Err(ConfigError::Unreadable(unreadable)),
    };
    let config = sources.add(path, bytes).map_err(ConfigError::Fault)?;
    let read = || {
        let config = Document::parse(sources.file(config))?;
        let quantization = quantization.map(|file| Document::parse(sources.file(file))).transpose()?;
        checkpoint(config.root(), quantization.as_ref().map(Document::root), named_at)
    };
    read().map_err(ConfigError::Fault)
}

/// Folders that hold many configs name them `NAME_config.json` and `NAME_hf_quant_config.json`.
fn quantization_file(config: &Path) -> PathBuf {
    let name = config.file_name().unwrap_or_default().to_string_lossy();
    let prefix = name.strip_suffix(FILE_NAME).unwrap_or_default();
    config.with_file_name(format!("{prefix}{QUANTIZATION_FILE_NAME}"))
}

fn checkpoint(root: Section, beside: Option<Section>, named_at: Span) -> Result<Checkpoint, Diagnostic> {
    let counted = layers::count(root)?;
    let storage = quantization::read(root, beside, &counted)?;
    Ok(Checkpoint::new(counted.shape, storage, named_at))
}

/// Whether a key of a config bears on the model's shape.
pub(crate) fn is_shape_key(key: &str) -> bool {
    const STEMS: &[&str] = &[
        "architectures",
        "compress_ratios",
        "expert",
        "first_k_dense",
        "head_dim",
        "heads",
        "hidden_size",
        "hybrid_override",
        "intermediate_size",
        "layer_freq",
        "layer_types",
        "layers",
        "lora_rank",
        "model_type",
        "quantization_config",
        "vocab_size",
    ];
    STEMS.iter().any(|stem| key.contains(stem)) && !key.contains("_per_tok")
}
