//! What a plan is for: the model, the GPUs, the engine and the workload, from the words of the command line.

use std::path::Path;

use crate::base::failure::Failure;
use crate::base::source::Span;
use crate::base::suggest;
use crate::base::value::{Node, Text};
use crate::base::wording::listing;
use crate::catalog::{CacheKind, Checkpoint, EngineKind, Format, Hardware, Hints, Model};
use crate::engine::first_day::{self, Serving};
use crate::expr::{self, Datum};
use crate::import::slug;
use crate::project::Project;
use crate::srt::Workload;
use crate::syntax::spell;

/// A replayed session has no fixed length, so a plan makes room for this many tokens.
const SESSION_TOKENS: i64 = 131_072;
/// The benchmark's client may send a few tokens more than it is asked to.
const SPARE_TOKENS: i64 = 256;
/// Without `--nodes`, a worker may span the nodes that hold this many GPUs.
const USUAL_GPUS: i64 = 32;

pub(crate) struct Call {
    pub(crate) model: String,
    /// What MODEL leads to, if it is a path.
    pub(crate) config: Option<ConfigFile>,
    pub(crate) hardware: String,
    pub(crate) engine: String,
    pub(crate) workload: String,
    pub(crate) image: Option<String>,
    pub(crate) nodes: Option<i64>,
}

pub(crate) struct ConfigFile {
    pub(crate) checkpoint: Checkpoint,
    /// As the recipe names it: from the recipe's folder.
    pub(crate) relative: String,
    pub(crate) absolute: String,
    pub(crate) is_folder: bool,
}

pub(super) struct Subject {
    pub(super) model: Model,
    /// What source calls the model, and the declaration that it needs unless the site has one.
    pub(super) model_name: String,
    pub(super) declaration: Option<String>,
    pub(super) hardware: Hardware,
    pub(super) hardware_name: String,
    pub(super) gpus_per_node: i64,
    pub(super) nodes: i64,
    pub(super) serving: Serving,
    pub(super) image: String,
    pub(super) workload: Workload,
    /// The tokens of a request at its longest.
    pub(super) length: i64,
    pub(super) context: i64,
}

impl Subject {
    /// `site` is a project that holds only the site file.
    pub(super) fn new(call: Call, site: &Project) -> Result<Self, Failure> {
        let (hardware, hardware_name) = hardware(&call.hardware, site)?;
        let gpus_per_node = hardware.get("gpus-per-node").and_then(|count| count.as_int()).filter(|count| *count > 0);
        let (Some(gpus_per_node), Some(_)) = (gpus_per_node, hardware.usable_memory()) else {
            return Err(Failure::Message(format!(
                "a plan needs the `memory` and `gpus-per-node` of `{hardware_name}`: state them in the site file"
            )));
        };
        let engine = EngineKind::named(&call.engine).filter(|engine| *engine != EngineKind::Mocker);
        let engine = engine.ok_or_else(|| unknown("engine", &call.engine, &["sglang", "vllm", "trtllm", "atom"]))?;
        let image = first_day::image(engine, &hardware).ok_or_else(|| {
            Failure::Message(format!("{} does not run on `{hardware_name}`", crate::engine::of(engine).title()))
        })?;
        let (model, model_name, declaration) = match call.config {
            Some(config) => of_config(config),
            None => of_name(&call.model, &hardware, site)?,
        };
        let (workload, longest) = (workload(&call.workload)?, model.count("max-context").unwrap_or(i64::MAX));
        let (isl, length) = match workload {
            Workload::Fixed { isl, osl } => (Some(isl), isl + osl),
            Workload::Agentic => (None, SESSION_TOKENS.min(longest)),
        };
        let is_compressed = model.checkpoint.as_ref().is_some_and(|it| it.shape.has(CacheKind::Compressed));
        let most_nodes = if engine == EngineKind::Atom { 1 } else { (USUAL_GPUS / gpus_per_node).clamp(1, 8) };
        Ok(Self {
            model,
            model_name,
            declaration,
            hardware,
            hardware_name,
            gpus_per_node,
            nodes: call.nodes.unwrap_or(most_nodes),
            serving: Serving { engine, isl, is_compressed },
            image: call.image.unwrap_or(image),
            workload,
            length,
            context: (length + if isl.is_some() { SPARE_TOKENS } else { 0 }).min(longest),
        })
    }
}

fn unknown(what: &str, text: &str, known: &[&str]) -> Failure {
    Failure::Message(match suggest::nearest(text, known.iter().copied()) {
        Some(nearest) => format!("there is no {what} named `{text}`; did you mean `{nearest}`?"),
        None => format!("there is no {what} named `{text}`; choose among {}", listing(known)),
    })
}

fn hardware(text: &str, site: &Project) -> Result<(Hardware, String), Failure> {
    if let Some(own) = site.program.site_facts.declared_hardware(text) {
        return Ok((own.clone(), site.sources.text(own.span).to_owned()));
    }
    let known = Hardware::recognize(text, Span::default());
    let known = known.ok_or_else(|| unknown("hardware", text, &Hardware::names().collect::<Vec<_>>()))?;
    let name = known.name.to_string();
    Ok((known, name))
}

fn workload(text: &str) -> Result<Workload, Failure> {
    let fixed = || {
        let lengths = text.strip_prefix("fixed(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
        let (isl, osl) = lengths.split_once([',', '/', '_'])?;
        let length = |digits: &str| digits.trim().parse::<i32>().ok().filter(|length| *length > 0).map(i64::from);
        Some(Workload::Fixed { isl: length(isl)?, osl: length(osl)? })
    };
    match expr::built_in(text) {
        Some(Datum::Workload(workload)) => Ok(workload),
        _ => fixed().ok_or_else(|| {
            Failure::Message(format!("`{text}` is no workload: write one such as `8k1k`, `3000/500` or `agentic`"))
        }),
    }
}

/// A model, its name in source and its declaration.
type Declared = (Model, String, Option<String>);

fn of_config(ConfigFile { checkpoint, relative, absolute, is_folder }: ConfigFile) -> Declared {
    let path = Path::new(&absolute);
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let folder = if is_folder { Some(path) } else { path.parent().filter(|_| file_name == "config.json") };
    // A config that is kept apart from its weights often has the repository in its name, as in `ORG--NAME_config.json`.
    let stem = file_name.trim_end_matches(".json").trim_end_matches("config").trim_end_matches(['_', '-', '.']);
    let (field, place) = match folder {
        Some(folder) => ("path", folder.to_string_lossy().into_owned()),
        None if stem.matches("--").count() == 1 => ("repo", stem.replace("--", "/")),
        None => ("path", stem.to_owned()),
    };
    // In Hugging Face's cache, a checkpoint is at `models--ORG--NAME/snapshots/COMMIT`.
    let named = place.split("/snapshots/").next().unwrap_or(&place);
    let name = source_name(named.rsplit(['/', '\\']).next().unwrap_or(named).rsplit("--").next().unwrap_or(named));
    let declaration =
        format!("model {name} {{\n  config = {}\n  {field} = {}\n}}", spell::string(&relative), spell::string(&place));
    let mut stated = checkpoint.facts.clone();
    stated.set(field, Node::derived(place.as_str(), Span::default()));
    stated.set("precision", Node::derived(checkpoint.storage.format.precision(), Span::default()));
    let (span, checkpoint) = (Span::default(), Some(checkpoint.into()));
    (Model { name: name.as_str().into(), span, built_in: None, stated, checkpoint }, name, Some(declaration))
}

fn of_name(text: &str, hardware: &Hardware, site: &Project) -> Result<Declared, Failure> {
    let names = [Text::from(text)];
    let hints = Hints { names: &names, quantization: None, is_amd: hardware.is_amd() };
    if let Some(own) = site.program.site_facts.declared_model(text) {
        let mut model = own.clone();
        model.choose_checkpoint(Hints { names: &[], ..hints });
        return Ok((model, site.sources.text(own.span).to_owned(), None));
    }
    let Some(mut model) = Model::recognize(text, Span::default()) else {
        let nearest = suggest::nearest(&text.to_lowercase(), Model::names());
        let hint = nearest.map(|name| format!(" (the nearest name is `{name}`)")).unwrap_or_default();
        return Err(Failure::Message(format!(
            "`{text}` is neither a model that recipec knows{hint} nor a config: name the checkpoint's folder or its \
             config.json, or see `recipec plan --models`"
        )));
    };
    model.choose_checkpoint(hints);
    let (repo, format) = model.checkpoint.as_ref().map_or((None, Format::Bf16), |it| (it.repo, it.storage.format));
    let (field, place) = match (text.trim_start_matches("hf:"), repo) {
        (own, _) if own.matches('/').count() == 1 && !own.starts_with(['/', '.']) => ("repo", own),
        (own, Some(repo)) if !own.contains('/') => ("repo", repo),
        (own, _) => ("path", own),
    };
    let (name, precision) = (model.name.to_string(), format.precision());
    let declaration =
        format!("model {name} : {name} {{\n  {field} = {}\n  precision = {precision}\n}}", spell::string(place));
    model.stated.set(field, Node::derived(place, Span::default()));
    model.stated.set("precision", Node::derived(precision, Span::default()));
    Ok((model, name, Some(declaration)))
}

/// A checkpoint's name as a word of source. It ends before any number format, which `precision` states.
fn source_name(text: &str) -> String {
    let slug = slug(text);
    let words: Vec<&str> = slug.split('-').take_while(|word| Format::named_in(word, Format::Nvfp4).is_none()).collect();
    let name = words.join("-");
    let is_model = matches!(expr::built_in(&name), Some(Datum::Model(_)));
    if is_model || crate::import::is_free(&name) { name } else { format!("served-{name}").trim_end_matches('-').into() }
}
