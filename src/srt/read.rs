//! Turns a YAML document into deployments.

use foldhash::HashSet;

use super::{FileKind, Job, ReadOptions, RecipeFile, cluster, fields, layout, overrides, sweep};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Map, Node, Value};
use crate::base::{limits, suggest};
use crate::catalog::{EngineKind, Hardware, Model, Release, SiteFacts};
use crate::engine::{self, Origin, RoleKind};
use crate::srt::{Common, Deployment, Schema, Target};
use crate::yaml::Document;

/// One job's whole document.
pub(super) struct Expanded {
    pub(super) selector: String,
    pub(super) span: Span,
    pub(super) fields: Map,
}

/// Expands a file as srtctl does, and reports the faults of the file as a whole. `None` if it is no recipe.
pub(crate) fn read(document: &Document, options: ReadOptions, diagnostics: &mut Vec<Diagnostic>) -> Option<RecipeFile> {
    let root = document.root.as_map()?;
    let span = root.iter().next()?.key_span;
    let (kind, base, jobs) = if overrides::is_override_file(root) {
        let (base, jobs) = overrides::expand(document, root, diagnostics);
        (FileKind::Override, base, jobs)
    } else if !is_recipe(root) {
        return None;
    } else if root.get("sweep").is_some() {
        (FileKind::Sweep, None, sweep::expand(root, span, diagnostics))
    } else {
        let mut fields = root.clone();
        fields.remove("lock");
        (FileKind::Plain, None, vec![Expanded { selector: String::new(), span, fields }])
    };

    let non_text_keys: HashSet<Span> = document.non_text_keys.iter().map(|key| key.span).collect();
    let variant = |Expanded { selector, span, mut fields }: Expanded, diagnostics: &mut Vec<Diagnostic>| {
        let schema = take_schema(&mut fields, span, diagnostics);
        diagnostics.extend(sweep::misplaced(&fields));
        if !non_text_keys.is_empty() {
            refuse_keys(&fields, schema, &non_text_keys, diagnostics);
        }
        Job::new(deployment(fields, span, schema, options), &selector)
    };
    let variants: Vec<Job> = jobs.into_iter().map(|job| variant(job, diagnostics)).collect();
    let mut unselected = Vec::new();
    let base = base.map(|job| variant(job, if variants.is_empty() { diagnostics } else { &mut unselected }));
    Some(RecipeFile { kind, variants, base })
}

/// Whether two things point to a recipe, so that one misspelt or forgotten section does not hide it.
pub(super) fn is_recipe(root: &Map) -> bool {
    let has = |section: &str, keys: &[&str]| {
        root.get(section)
            .and_then(|node| node.as_map())
            .is_some_and(|map| keys.iter().any(|key| map.get(key).is_some()))
    };
    let signs = [
        has("model", &["container", "precision"]),
        has("resources", &["gpu_type", "gpus_per_node", "prefill_nodes", "decode_nodes", "agg_nodes"]),
        has("backend", &["sglang_config", "vllm_config", "trtllm_config", "mocker_config"]),
        has("roles", &["prefill", "decode", "agg"]),
        has("benchmark", &["concurrencies", "isl"]),
    ];
    let is_named = root.get("name").is_some() || root.get("schema").is_some_and(|node| node.as_int() == Some(2));
    signs.into_iter().filter(|sign| *sign).count() + usize::from(is_named) >= 2
}

/// The layout that a job is written in, whatever its `schema` key says.
pub(super) fn schema_of(job: &Map) -> Schema {
    match job.get("schema") {
        Some(stated) if stated.as_int() != Some(1) => Schema::V2,
        _ if job.get("roles").is_some() && job.get("backend").is_none() => Schema::V2,
        _ => Schema::V1,
    }
}

/// A deployment's target stands for `schema: 2`, so the key leaves its fields.
fn take_schema(job: &mut Map, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Schema {
    let schema = schema_of(job);
    if schema == Schema::V2 {
        let fault = match job.remove("schema") {
            Some(entry) if entry.node.as_int() == Some(2) => return schema,
            Some(entry) => {
                let message = format!("`schema` must be the integer 2, but it is {}", entry.node.to_json());
                RuleId::WrongType.error(entry.node.span, message).help("write `schema: 2`")
            }
            None => RuleId::MissingKey
                .error(span, "the recipe has the `roles` of schema 2, but no `schema` key")
                .help("add `schema: 2` as its first line"),
        };
        diagnostics.push(fault.subject("schema"));
    }
    schema
}

/// The loader wants text for the keys of a free map. Deeper keys are the engine's business.
fn refuse_keys(job: &Map, schema: Schema, non_text_keys: &HashSet<Span>, diagnostics: &mut Vec<Diagnostic>) {
    job.walk(&[], &mut |path, entry| {
        let in_free_map = || fields::at(schema, &path[..path.len() - 1]).is_some_and(|parent| parent.is_map());
        if non_text_keys.contains(&entry.key_span) && in_free_map() {
            let message = format!("a key must be text, but YAML reads `{}` as another type", entry.key);
            diagnostics.push(RuleId::WrongType.error(entry.key_span, message).help("put it in quotes"));
        }
    });
}

fn deployment(mut fields: Map, span: Span, schema: Schema, options: ReadOptions) -> Deployment {
    let origin = if schema == Schema::V2 && is_fragment(&fields) { Origin::Fragment } else { Origin::Yaml };
    let stated_path = fields.get_at(&["model", "path"]).cloned();
    if let Some(cluster) = options.cluster {
        cluster::apply(cluster, &mut fields, schema, span);
    }
    let engine = engine_of(&fields, schema);
    let roles = layout::take_roles(&mut fields, schema, engine);

    let target = options.target.filter(|target| target.schema == schema).unwrap_or(Target::any(schema));
    let common = Common { origin, span, target, engine, model: None, hardware: None, fields };
    let mut deployment = Deployment { common, release: Release::Unknown, roles };
    recognize_with(&mut deployment, stated_path.as_ref());
    if let Some(site) = options.site {
        recognize_site(&mut deployment, site, stated_path.as_ref());
    }
    deployment
}

/// Looks up the model, the hardware and the engine's release that a deployment's fields name.
pub(crate) fn recognize(deployment: &mut Deployment) {
    recognize_with(deployment, None);
}

/// Gives a recognized deployment the site's facts, which beat the catalog's. `other_name` is one more for its model.
pub(crate) fn recognize_site(deployment: &mut Deployment, site: &SiteFacts, other_name: Option<&Node>) {
    if site.is_empty() {
        return;
    }
    let Common { fields, model, hardware, .. } = &mut deployment.common;
    let names = [other_name, fields.get_at(&["model", "path"]), fields.get_at(&["identity", "model", "repo"])];
    let by_alias = names.into_iter().flatten().find_map(|node| site.model(node.as_str()?, node.span));
    let by_catalog_name = || model.as_ref().and_then(|known| site.model(&known.name, known.span));
    *model = by_alias.or_else(by_catalog_name).or(model.take());
    let label = fields.get_at(&["resources", "gpu_type"]);
    *hardware = label.and_then(|node| site.hardware(node.as_str()?, node.span)).or(hardware.take());
}

/// `stated_path` is the model's path before the cluster's aliases replaced it.
fn recognize_with(Deployment { common, release, roles }: &mut Deployment, stated_path: Option<&Node>) {
    let fields = &common.fields;
    let served_names = roles.iter().filter_map(|role| engine::served_name(&role.flags));
    common.model = [fields.get_at(&["model", "path"]), stated_path, fields.get_at(&["identity", "model", "repo"])]
        .into_iter()
        .flatten()
        .chain(served_names)
        .find_map(|node| Model::recognize(node.as_str()?, node.span));
    common.hardware =
        fields.get_at(&["resources", "gpu_type"]).and_then(|node| Hardware::recognize(node.as_str()?, node.span));
    *release = common.engine.and_then(|engine| release_of(fields, engine)).unwrap_or_default();
}

/// InferenceX's launcher adds the model and the benchmark's command, so a fragment has neither.
pub(super) fn is_fragment(job: &Map) -> bool {
    let states_model = match job.get("model") {
        Some(model) => {
            model.as_map().is_none_or(|map| ["path", "container", "precision"].iter().any(|key| map.get(key).is_some()))
        }
        None => job.iter().any(|entry| suggest::nearest(&entry.key, ["model"]).is_some()),
    };
    !states_model
        && job.get_at(&["benchmark", "command"]).is_none()
        && job.get_at(&["benchmark", "type"]).is_none_or(|node| node.as_str() == Some("custom"))
}

/// `None` for an unknown engine, and for roles with different engines.
pub(super) fn engine_of(job: &Map, schema: Schema) -> Option<EngineKind> {
    let named = |engine: Option<&Node>| match engine.map(|node| &node.value) {
        Some(Value::Str(name)) if schema == Schema::V2 => EngineKind::named(name),
        Some(Value::Map(map)) => {
            map.get("type").map_or(Some(EngineKind::Sglang), |name| EngineKind::named(name.as_str()?))
        }
        None | Some(Value::Null) => Some(EngineKind::Sglang),
        _ => None,
    };
    if schema == Schema::V1 {
        return named(job.get("backend")).filter(|engine| super::Backend::of(Some(*engine)).config.is_some());
    }
    let of_role = |role: RoleKind| job.get_at(&["roles", role.name(), "engine"]).filter(|node| !node.is_null());
    let mut stated = job
        .get("engine")
        .filter(|node| !node.is_null())
        .into_iter()
        .chain(RoleKind::ALL.into_iter().filter_map(of_role));
    named(stated.next()).filter(|first| stated.all(|other| named(Some(other)) == Some(*first)))
}

fn release_of(job: &Map, engine: EngineKind) -> Option<Release> {
    // A role with an image of its own may run another release.
    if RoleKind::ALL
        .iter()
        .any(|role| job.get_at(&["roles", role.name(), "container"]).is_some_and(|node| !node.is_null()))
    {
        return None;
    }
    let release = |node: &Node| Some(engine::of(engine).release_of(node.as_str()?, node.span));
    let container = job.get_at(&["model", "container"])?;
    match release(container)? {
        // An alias or an image file tells nothing, but `identity` may name the image behind it.
        Release::Unknown if !container.as_str()?.contains(':') => {
            release(job.get_at(&["identity", "container", "image"])?)
        }
        known => Some(known),
    }
}

/// What the jobs of one file may take up together, counted before they are made.
#[derive(Default)]
pub(super) struct Budget {
    jobs: usize,
    bytes: usize,
}

impl Budget {
    pub(super) fn add_jobs(&mut self, count: usize, bytes_each: usize, span: Span) -> Result<(), Diagnostic> {
        self.jobs = self.jobs.saturating_add(count);
        limits::DEPLOYMENTS.check(self.jobs, span)?;
        self.add_bytes(count.saturating_mul(bytes_each), span)
    }

    pub(super) fn add_bytes(&mut self, bytes: usize, span: Span) -> Result<(), Diagnostic> {
        self.bytes = self.bytes.saturating_add(bytes);
        limits::OUTPUT_BYTES.check(self.bytes, span)
    }
}
