//! States one job as settings: typed ones wherever they give exactly its values, and raw ones for the rest.

mod declarations;
mod of_row;
mod role;
mod typed;

use std::ops::Range;

pub(super) use declarations::Declarations;
pub(super) use of_row::RowFacts;

use super::literal;
use super::setting::{Action, Bond, Setting, origin};
use super::sweep::Sweep;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Text, Value};
use crate::catalog::{EngineKind, Release};
use crate::engine::{self, Origin, RoleKind};
use crate::srt::deployment::{Key, key};
use crate::srt::derive::{self, Implied};
use crate::srt::{self, Deployment, Role, RolePart, Schema, Workload};
use crate::syntax::spell;

/// The benchmark that a fixed workload implies.
const FIXED_BENCHMARK: &str = "sa-bench";

pub(super) struct Description {
    pub(super) settings: Vec<Setting>,
    pub(super) roles: Vec<RoleKind>,
    /// The job's name, if it is text.
    pub(super) name: Option<Text>,
    pub(super) name_origin: Option<Range<u32>>,
}

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) sweep: &'a Sweep,
    /// The schema that `recipec.toml` builds for.
    pub(super) schema: Schema,
    /// Every flag stays raw. For a job that did not come back the same otherwise.
    pub(super) is_plain: bool,
    /// For a job of a master key.
    pub(super) row: Option<RowFacts<'a>>,
}

type Described<T = ()> = Result<T, Diagnostic>;

pub(super) fn describe(
    deployment: &Deployment,
    context: Context,
    declarations: &mut Declarations,
) -> Described<Description> {
    if deployment.origin == Origin::Fragment {
        return Err(refusal(deployment.span, "this is a fragment, whose model and benchmark a launcher adds")
            .help("give every variant of this file a `model`"));
    }
    // Source states a worker's size in `parallel`, also where the YAML leaves that flag to srtctl.
    let mut sized = deployment.clone();
    for (role, original) in sized.roles.iter_mut().zip(&deployment.roles) {
        role.flags = deployment.engine_flags(original).into_owned();
    }
    let deployment = &sized;
    let roles = working_roles(deployment, context.sweep)?;
    if let Some(role) = roles.iter().find(|role| deployment.gpus_per_worker(role) < 1) {
        let span = role.gpus.as_ref().or(role.nodes.as_ref()).map_or(role.span, |entry| entry.node.span);
        return Err(refusal(span, &format!("its {} workers get no GPU", role.kind.name()))
            .help("give the role more nodes or fewer workers, or state the GPUs of each"));
    }
    let fields = fields_beside(deployment, &roles);
    let mut describer = Describer { deployment, context, fields, release: Release::Unknown, settings: Vec::new() };

    let name = describer.take_text(deployment.name_key());
    describer.model(declarations);
    describer.hardware(declarations);
    describer.engine()?;
    describer.topology(&roles);
    match context.row {
        Some(row) => describer.benchmark_of_row(row),
        None => describer.benchmark(),
    }
    describer.roles(&roles)?;
    describer.other_fields()?;

    let mut settings = describer.settings;
    for setting in
        settings.iter_mut().filter(|setting| setting.value().is_some_and(|value| context.sweep.is_read_by(value)))
    {
        setting.bond = Bond::Local;
    }
    Ok(Description {
        settings,
        roles: roles.iter().map(|role| role.kind).collect(),
        name_origin: name.as_ref().map(origin),
        name: name.map(|name| name.node.to_text()),
    })
}

pub(super) fn refusal(span: Span, cause: &str) -> Diagnostic {
    RuleId::Import.error(span, format!("cannot import this job: {cause}"))
}

/// The roles that make up a topology.
fn working_roles<'a>(deployment: &'a Deployment, sweep: &Sweep) -> Described<Vec<&'a Role>> {
    let working = |kind| deployment.role(kind).filter(|role| count(role.workers.as_ref(), sweep).is_some());
    match RoleKind::ALL.map(working) {
        [Some(prefill), Some(decode), _] => Ok(vec![prefill, decode]),
        [_, _, Some(agg)] => Ok(vec![agg]),
        _ if deployment.roles.is_empty() && deployment.services().next().is_some() => {
            Err(refusal(deployment.span, "it has only services, and source describes jobs that have workers")
                .help("keep it as YAML, which `recipec check` reads"))
        }
        _ => {
            let span = deployment.roles.first().map_or(deployment.span, |role| role.span);
            Err(refusal(span, "it has neither aggregated workers nor both prefill and decode workers").help(
                "give each role at least one worker; if a key is misspelt, `recipec check` on this file finds it",
            ))
        }
    }
}

/// The document without the parts of `roles`. What it states of any other role stays, as plain fields.
fn fields_beside(deployment: &Deployment, roles: &[&Role]) -> Map {
    let mut fields = srt::document(deployment.clone());
    for role in roles {
        let maps = [(RolePart::Env, &role.env), (RolePart::Flags, &role.flags)];
        let stated = maps.into_iter().filter(|(_, map)| !map.is_empty()).map(|(part, _)| part);
        for part in stated.chain([RolePart::Nodes, RolePart::Workers, RolePart::Gpus]) {
            fields.remove_at(&srt::role_path(deployment, role.kind, part));
        }
    }
    fields
}

/// A positive integer, as source.
fn count(entry: Option<&Entry>, sweep: &Sweep) -> Option<String> {
    let node = &entry?.node;
    let number = srt::deployment::integer(node).filter(|number| *number > 0);
    number.map(|number| number.to_string()).or_else(|| sweep.count(node).map(str::to_owned))
}

struct Describer<'a> {
    deployment: &'a Deployment,
    context: Context<'a>,
    /// The fields that no setting stands for yet.
    fields: Map,
    /// The release that the compiler will spell typed settings for.
    release: Release,
    settings: Vec<Setting>,
}

impl Describer<'_> {
    fn set<'e>(
        &mut self,
        role: Option<RoleKind>,
        path: &[&str],
        value: String,
        from: impl IntoIterator<Item = &'e Entry>,
    ) {
        let origins = from.into_iter().map(origin).collect();
        self.settings.push(Setting { origins, ..Setting::new(role, path, Action::Set(value)) });
    }

    fn path(&self, field: Key) -> Vec<&'static str> {
        self.deployment.get(field).path()
    }

    fn entry(&self, field: Key) -> Option<&Entry> {
        self.fields.entry_at(&self.path(field))
    }

    fn take(&mut self, field: Key) -> Option<Entry> {
        let path = self.path(field);
        self.fields.remove_at(&path)
    }

    /// Takes a field that source always writes. If the job lacks it, it is unset; if it is no text, `srt` replaces it.
    fn take_text(&mut self, field: Key) -> Option<Entry> {
        match self.entry(field).map(|entry| entry.node.as_str()) {
            Some(Some(text)) if spell::is_spellable(text) && !text.is_empty() => return self.take(field),
            Some(_) => {}
            None => {
                let path = [vec!["srt"], self.path(field)].concat();
                self.settings.push(Setting::new(None, &path, Action::Unset));
            }
        }
        None
    }

    fn model(&mut self, declarations: &mut Declarations) {
        let [path, precision] = [key::MODEL_PATH, key::PRECISION].map(|field| self.take_text(field));
        let repo = self.context.row.map(|row| row.repo);
        let name = declarations.model(&text_of(&path), repo, &text_of(&precision), self.deployment.model.as_ref());
        self.set(None, &["model"], name, path.iter().chain(&precision));
    }

    fn hardware(&mut self, declarations: &mut Declarations) {
        let gpu_type = self.take_text(key::GPU_TYPE);
        let per_node = self.deployment.gpus_per_node();
        let stated = self.entry(key::GPUS_PER_NODE).is_some_and(|entry| entry.node.as_int() > Some(0));
        let stated = stated.then(|| self.take(key::GPUS_PER_NODE)).flatten();
        let hardware = declarations.hardware(&text_of(&gpu_type), per_node.max(1));
        self.set(None, &["hardware"], hardware.name, gpu_type.iter().chain(&stated));
        if let Some(gpu_type) = gpu_type.filter(|entry| entry.node.as_str() != Some(&hardware.gpu_type)) {
            let path = self.path(key::GPU_TYPE);
            self.fields.set_at(&path, gpu_type.node);
        }
        if hardware.gpus_per_node != per_node.max(1) {
            self.set(None, &["hardware", "gpus-per-node"], per_node.max(1).to_string(), None);
        }
    }

    fn engine(&mut self) -> Described {
        let stated = self.take(key::ENGINE_TYPE).or_else(|| {
            self.entry(key::ENGINE)?.node.as_str()?;
            self.take(key::ENGINE)
        });
        let Some(engine) = self.deployment.engine else {
            let span = stated.map_or(self.deployment.span, |entry| entry.node.span);
            let names = EngineKind::ALL.map(EngineKind::name).join("`, `");
            let help = if self.context.row.is_some() {
                "keep the key as it is"
            } else {
                "name one of them, the same for every role"
            };
            return Err(refusal(span, &format!("source has only the engines `{names}`")).help(help));
        };
        self.set(None, &["engine"], engine.name().into(), &stated);

        // A recipe may know the master's image by another name, which then stays a field.
        let of_row = self.context.row.map(|row| row.image);
        let is_other = |stated: &Entry| of_row.is_some_and(|image| stated.node.as_str() != Some(image));
        let image =
            if self.entry(key::CONTAINER).is_some_and(is_other) { None } else { self.take_text(key::CONTAINER) };
        let text = of_row.map_or_else(|| text_of(&image), Text::from);
        self.set(
            None,
            &["image"],
            self.context.sweep.expression(&text).unwrap_or_else(|| spell::string(&text)),
            &image,
        );

        self.release = engine::of(engine).release_of(&text, Span::default());
        if let (Release::Unknown, release @ Release::Exact(version, _)) = (self.release, self.deployment.release) {
            self.release = release;
            self.set(None, &["engine-version"], spell::string(&version.to_string()), None);
        }

        self.take(key::SCHEMA);
        let schema = self.deployment.target.schema;
        if schema != self.context.schema {
            self.set(None, &["srt-version"], spell::string(super::version(schema)), None);
        }
        Ok(())
    }

    fn topology(&mut self, roles: &[&Role]) {
        let workers: Vec<String> =
            roles.iter().filter_map(|role| count(role.workers.as_ref(), self.context.sweep)).collect();
        let is_fixed = workers.iter().all(|count| count.parse::<i64>().is_ok());
        let topology = match workers.as_slice() {
            [prefill, decode] if is_fixed => format!("{prefill}p{decode}d"),
            [prefill, decode] => format!("disagg({prefill}, {decode})"),
            [one] if one == "1" => "agg".into(),
            many => format!("agg({})", many.concat()),
        };
        let counts = roles.iter().flat_map(|role| [&role.workers, &role.nodes, &role.gpus]).flatten();
        self.set(None, &["topology"], topology, counts);
    }

    fn benchmark(&mut self) {
        if self.agentic() {
            return;
        }
        let length = |field| self.entry(field).filter(|entry| self.is_count(&entry.node));
        let lengths = [key::ISL, key::OSL].map(|field| count(length(field), self.context.sweep));
        if let ([Some(isl), Some(osl)], Some(kind)) = (lengths, self.entry(key::BENCHMARK_TYPE)) {
            let is_implied = kind.node.as_str() == Some(FIXED_BENCHMARK);
            let in_k = |length: &str| length.parse::<i64>().ok().filter(|n| n % 1024 == 0).map(|n| n / 1024);
            let workload = match (in_k(&isl), in_k(&osl)) {
                (Some(isl), Some(osl)) => format!("{isl}k{osl}k"),
                _ => format!("fixed({isl}, {osl})"),
            };
            let implied = is_implied.then(|| self.take(key::BENCHMARK_TYPE)).flatten();
            let taken = [self.take(key::ISL), self.take(key::OSL), implied];
            self.set(None, &["workload"], workload, taken.iter().flatten());
        }
        if let Some(conc) = self.conc() {
            let taken = self.take(self.deployment.concurrencies_key());
            self.set(None, &["conc"], conc, &taken);
        }
    }

    /// Sets `workload = agentic`, if the job has all the fields that this implies.
    fn agentic(&mut self) -> bool {
        let mut implied = Vec::new();
        role::flatten(&implied_fields(EngineKind::Mocker, Workload::Agentic, None), &mut Vec::new(), &mut implied);
        implied.retain(|leaf| leaf.path[0] == self.path(key::BENCHMARK)[0]);
        let is_stated = |leaf: &role::Leaf| self.fields.get_at(&leaf.path).is_some_and(|node| node.value == leaf.value);
        if self.context.is_plain || !implied.iter().all(is_stated) {
            return false;
        }
        let taken: Vec<Entry> = implied.iter().filter_map(|leaf| self.fields.remove_at(&leaf.path)).collect();
        self.set(None, &["workload"], "agentic".into(), &taken);
        true
    }

    fn is_count(&self, value: &Value) -> bool {
        value.as_int().is_some_and(|number| number > 0) || self.context.sweep.count(value).is_some()
    }

    fn conc(&self) -> Option<String> {
        let (node, points) = self.deployment.concurrencies()?;
        let Some(points) = points else {
            let items = node.as_list().unwrap_or(std::slice::from_ref(node));
            let items = items.iter().map(|item| count(Some(&Entry::new("", item.clone())), self.context.sweep));
            let items: Vec<String> = items.collect::<Option<_>>()?;
            return Some(if items.len() == 1 { items.concat() } else { format!("[{}]", items.join(", ")) });
        };
        let written = points.iter().map(i64::to_string).collect::<Vec<_>>().join("x");
        let is_exact = node.as_str().is_none_or(|text| text == written)
            && (1..=limits::BAND_POINTS.max).contains(&points.len())
            && points.iter().all(|point| (1..=limits::CONC.max as i64).contains(point));
        is_exact.then(|| if points.len() == 1 { written } else { literal::integers(&points) })
    }

    fn other_fields(&mut self) -> Described {
        let path = self.path(key::FRONTEND_TYPE);
        if let Some(frontend) = self.fields.get_at_mut(&path).filter(|node| node.as_str().is_some()) {
            frontend.value = self.deployment.frontend().into();
        }
        if self.deployment.backend().only_frontend == Some(self.deployment.frontend()) {
            self.take(key::FRONTEND_TYPE);
        }
        let mut leaves = Vec::new();
        role::flatten(&self.fields, &mut vec!["srt".into()], &mut leaves);
        for leaf in leaves {
            let mut setting = self.raw(None, &leaf)?;
            if self.is_client_variable(&leaf) {
                setting.key.path.splice(..2, ["client".into()]);
            }
            self.settings.push(setting);
        }
        Ok(())
    }

    /// The image or the model's repository, where text repeats one.
    fn reference(&self, value: &Value) -> Option<&'static str> {
        // A short word, such as the alias `sglang`, may well be equal by chance.
        let text = value.as_str().filter(|text| text.contains(['/', ':']) && !self.context.is_plain)?;
        let repo = self.deployment.model_path().and_then(|path| path.as_str()?.strip_prefix("hf:"));
        let image = self.deployment.container().and_then(|image| image.as_str());
        let (image, repo) = self.context.row.map_or((image, repo), |row| (Some(row.image), Some(row.repo)));
        [(image, "image"), (repo, "model.repo")]
            .into_iter()
            .find(|(known, _)| *known == Some(text))
            .map(|(_, name)| name)
    }
}

/// The fields of a job that states nothing but these. Only those of its benchmark and its frontend mean anything.
fn implied_fields(engine: EngineKind, workload: Workload, serves_directly: Option<Schema>) -> Map {
    let (model_path, container, precision, gpu_type, gpus_per_node, client_env, span) = Default::default();
    let implied = Implied {
        name_span: span,
        engine: (engine, span),
        model_path,
        container,
        precision,
        gpu_type,
        gpus_per_node,
        benchmark: Some((workload, span)),
        points_span: None,
        client_env,
        serves_directly,
    };
    derive::fields(implied, Map::default(), &[])
}

fn text_of(entry: &Option<Entry>) -> Text {
    entry.as_ref().map_or("unknown".into(), |entry| entry.node.to_text())
}
