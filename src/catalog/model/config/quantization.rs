//! The format of each part of a checkpoint, from its quantiser's record: a default, and the modules that differ.

use serde_json::Value;

use super::json::Section;
use super::layers::Counted;
use crate::base::diagnostic::Diagnostic;
use crate::catalog::model::checkpoint::{Format, Storage};
use crate::catalog::model::shape::{ByPart, Part};

/// The keys under which quantisers list what they left alone.
const LEFT_ALONE: &[&str] = &["modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules", "exclude"];

pub(super) fn read(root: Section, beside: Option<Section>, counted: &Counted) -> Result<Storage, Diagnostic> {
    let text = root.section("text_config")?.unwrap_or(root);
    let inside = root.section("quantization_config")?.or(text.section("quantization_config")?);
    let beside = beside.map(|file| Ok::<_, Diagnostic>(file.section("quantization")?.unwrap_or(file))).transpose()?;
    let mut table = Table::new(counted);

    // ModelOpt may quantise further a checkpoint that is FP8 already.
    let fp8 = inside.filter(|record| record.text("quant_method") == Some("fp8"));
    table.fill(if fp8.is_some() { Format::Fp8 } else { Format::Bf16 });
    if text.text("expert_dtype") == Some("fp4") {
        table.assign("experts", Format::Mxfp4);
    }
    if let Some(record) = beside.or(inside) {
        let mut before = Table::new(counted);
        if beside.is_some() || fp8.is_none() || record.get("quant_algo").is_some() {
            before.layers.clone_from(&table.layers);
            apply(record, &mut table)?;
        }
        for key in LEFT_ALONE {
            for module in record.list(key)?.unwrap_or_default().iter().filter_map(Value::as_str) {
                for (layer, part) in table.covered(module) {
                    table.layers[layer][part as usize] = before.layers[layer][part as usize];
                }
            }
        }
    }

    let format = table.main_format();
    let block = fp8.and_then(|record| record.get("weight_block_size")?.get(0)?.as_i64());
    let has_dspark = [root, text].iter().any(|config| config.keys().any(|key| key.starts_with("dspark_")));
    Ok(Storage {
        format,
        widths: table.widths(),
        mtp_width: table.layers[counted.layers.len()][counted.shape.main_part() as usize].bytes(),
        fp8_block: block.filter(|block| *block > 0 && format == Format::Fp8),
        fp8_cache: [beside, inside].into_iter().flatten().any(asks_for_fp8_cache),
        bundled_draft: Some(if has_dspark { "dspark" } else { "none" }.into()),
    })
}

/// Enters what a quantiser says that it converted.
fn apply(record: Section, table: &mut Table) -> Result<(), Diagnostic> {
    let unknown = |key: &str, name: &str| record.fault(key, format!("recipec cannot count the quantisation `{name}`"));
    if let Some(algorithm) = record.text("quant_algo") {
        let format = |name: &str| Format::named_in(name, Format::Nvfp4).ok_or_else(|| unknown("quant_algo", name));
        match record.section("quantized_layers")? {
            Some(listed) => {
                for module in listed.keys() {
                    let name = listed.section(module)?.and_then(|entry| entry.text("quant_algo"));
                    table.assign(module, format(name.unwrap_or(algorithm))?);
                }
            }
            None => table.fill(format(algorithm)?),
        }
        return Ok(());
    }
    let method = record.text("quant_method").unwrap_or("unnamed");
    let or_unknown = |format: Option<Format>| format.ok_or_else(|| unknown("quant_method", method));
    match method {
        "mxfp4" => table.fill(Format::Mxfp4),
        "mxfp8" => table.fill(Format::Mxfp8),
        "fbgemm_fp8" => table.fill(Format::Fp8),
        "awq" | "gptq" => table.fill(or_unknown(sized(record.count(&["bits"])?, false, None))?),
        "compressed-tensors" => {
            let groups = record.section("config_groups")?.ok_or_else(|| unknown("quant_method", method))?;
            for name in groups.keys() {
                let Some(group) = groups.section(name)? else { continue };
                let Some(weights) = group.section("weights")? else { continue };
                let block = weights.get("group_size").and_then(Value::as_i64);
                let is_float = weights.text("type") == Some("float");
                let format = or_unknown(sized(weights.count(&["num_bits"])?, is_float, block))?;
                for target in group.list("targets")?.unwrap_or_default().iter().filter_map(Value::as_str) {
                    if target == "Linear" { table.fill(format) } else { table.assign(target, format) }
                }
            }
        }
        "quark" => {
            let format = |scheme: Option<&Value>| {
                let name = scheme.and_then(|scheme| scheme.get("weight")?.get("dtype")?.as_str());
                or_unknown(name.and_then(|name| Format::named_in(name, Format::Mxfp4)))
            };
            table.fill(format(record.get("global_quant_config"))?);
            if let Some(listed) = record.section("layer_quant_config")? {
                for module in listed.keys() {
                    table.assign(module, format(listed.get(module))?);
                }
            }
        }
        _ => return Err(unknown("quant_method", method)),
    }
    Ok(())
}

/// `block` is how many parameters share a scale.
fn sized(bits: Option<i64>, is_float: bool, block: Option<i64>) -> Option<Format> {
    match (bits?, is_float, block) {
        (4, true, Some(32)) => Some(Format::Mxfp4),
        (4, true, _) => Some(Format::Nvfp4),
        (4, false, _) => Some(Format::Int4),
        (8, true, Some(32)) => Some(Format::Mxfp8),
        (8, true, _) => Some(Format::Fp8),
        (8, false, _) => Some(Format::Int8),
        _ => None,
    }
}

fn asks_for_fp8_cache(record: Section) -> bool {
    let is_fp8 = |scheme: &Value| scheme == "FP8" || scheme.get("num_bits").is_some_and(|bits| *bits == 8);
    ["kv_cache_quant_algo", "kv_cache_scheme"].iter().any(|key| record.get(key).is_some_and(is_fp8))
}

/// The format of each part of each layer.
struct Table<'c> {
    counted: &'c Counted,
    /// The MTP layer comes after the others.
    layers: Vec<[Format; Part::ALL.len()]>,
    head: Format,
}

impl<'c> Table<'c> {
    fn new(counted: &'c Counted) -> Self {
        Self { counted, layers: vec![[Format::Bf16; Part::ALL.len()]; counted.layers.len() + 1], head: Format::Bf16 }
    }

    fn fill(&mut self, format: Format) {
        self.layers.fill(Part::ALL.map(|part| if part.is_usually_quantized() { format } else { Format::Bf16 }));
    }

    fn assign(&mut self, module: &str, format: Format) {
        if module.ends_with("lm_head") {
            self.head = format;
        }
        for (layer, part) in self.covered(module) {
            self.layers[layer][part as usize] = format;
        }
    }

    /// The layers and parts that a module's name, glob or regular expression covers. Architectures name their modules
    /// differently, so this goes by the words that they share. A module that it does not know is a small one.
    fn covered(&self, module: &str) -> Vec<(usize, Part)> {
        let words = module.strip_prefix("re:").unwrap_or(module).split(['.', '*', '\\', '$', '^']);
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        if words.iter().any(|word| word.contains("vis") || word.contains("audio") || word.contains("projector")) {
            return Vec::new();
        }
        let mtp = self.layers.len() - 1;
        let numbered = words.windows(2).find(|pair| pair[0] == "layers").and_then(|pair| pair[1].parse::<usize>().ok());
        let layers = match numbered {
            _ if words.contains(&"mtp") => mtp..=mtp,
            Some(layer) => layer.min(mtp)..=layer.min(mtp),
            None => 0..=mtp,
        };
        let mut covered = Vec::new();
        for layer in layers {
            let params = self.counted.layers.get(layer).unwrap_or(&self.counted.shape.mtp_params);
            let parts = parts_named(&words, params).iter().filter(|part| part.is_usually_quantized());
            covered.extend(parts.map(|part| (layer, *part)));
        }
        covered
    }

    /// The format that most of the main part has.
    fn main_format(&self) -> Format {
        let part = self.counted.shape.main_part();
        let params_in = |format: &Format| -> f64 {
            let layers = self.counted.layers.iter().zip(&self.layers);
            layers.filter(|(_, formats)| formats[part as usize] == *format).map(|(params, _)| params[part]).sum()
        };
        Format::ALL.into_iter().max_by(|a, b| params_in(a).total_cmp(&params_in(b))).unwrap_or(Format::Bf16)
    }

    fn widths(&self) -> ByPart {
        ByPart::from_fn(|part| {
            let layers = self.counted.layers.iter().zip(&self.layers);
            let bytes: f64 = layers.map(|(params, formats)| params[part] * formats[part as usize].bytes()).sum();
            match part {
                Part::Head => self.head.bytes(),
                _ if bytes > 0.0 => bytes / self.counted.shape.params[part],
                _ => Format::Bf16.bytes(),
            }
        })
    }
}

/// The parts that a module stands for in a layer with these parameters.
fn parts_named(words: &[&str], params: &ByPart) -> &'static [Part] {
    let is_number = |word: &&str| word.bytes().all(|byte| byte.is_ascii_digit());
    let Some(last) = words.iter().copied().rfind(|word| !is_number(word) && *word != "weight") else { return &[] };
    let is_inside = |names: &[&str]| words.iter().any(|word| names.contains(word));
    match last {
        _ if last.contains("norm") || last.contains("bias") => &[],
        _ if is_inside(&["shared_experts", "shared_expert", "share_expert"]) => &[Part::SharedExperts],
        _ if is_inside(&["experts"]) => &[Part::Experts],
        "layers" | "mtp" | "mixer" => &Part::ALL,
        // Kimi calls its linear attention `self_attn` too.
        "self_attn" | "attn" => Part::ATTENTION,
        "indexer" | "index_q_proj" => &[Part::Indexer],
        "wq_b" if is_inside(&["indexer"]) => &[Part::Indexer],
        "linear_attn" | "in_proj" | "in_proj_qkv" | "in_proj_qkvz" => &[Part::Linear],
        "q_proj" | "q_b_proj" | "wq_b" => &[Part::Query],
        "k_proj" | "v_proj" => &[Part::KeyValue],
        "qkv_proj" => &[Part::Query, Part::KeyValue],
        "o_proj" | "wo_b" => &[Part::Output],
        "q_a_proj" | "wq_a" => &[Part::LatentDown],
        "kv_b_proj" => &[Part::LatentUp],
        "mlp" | "feed_forward" | "ffn" if params[Part::Dense] > 0.0 => &[Part::Dense],
        "mlp" | "feed_forward" | "ffn" | "block_sparse_moe" | "moe" => &[Part::Experts, Part::SharedExperts],
        _ if last.ends_with("_proj") && (last.contains("up") || last.contains("down")) => &[Part::Dense],
        _ => &[],
    }
}
