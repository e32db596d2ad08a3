//! The settings that all roles share, each with its type checked.

use compact_str::format_compact;

use super::Point;
use super::lookup::Found;
use crate::base::diagnostic::RuleId;
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text, Value};
use crate::base::version::Version;
use crate::catalog::{EngineKind, Release};
use crate::engine;
use crate::expr::{self, Datum, Facts, Failed, Item, Setting, Topology};
use crate::srt::{Backend, Schema};
use crate::srt::{Target, Workload};

impl Point<'_> {
    pub(super) fn optional(&mut self, setting: Setting) -> Result<Option<Item>, Failed> {
        self.stated(setting, &[], None)
    }

    fn required(&mut self, setting: Setting) -> Result<Item, Failed> {
        self.optional(setting)?.ok_or_else(|| self.missing(setting.name(), setting.description()))
    }

    pub(super) fn missing(&mut self, name: &str, help: &str) -> Failed {
        let recipe = self.table.plan.recipe;
        let fault = RuleId::MissingSetting.error(recipe.span, format!("the recipe `{}` has no `{name}`", recipe.name));
        self.fail(fault.subject(name).help(format!("set `{name}`. {help}")))
    }

    fn wrong(&mut self, expected: &str, item: &Item) -> Failed {
        let fault = expr::mismatch(expected, &item.datum, item.span);
        let is_quoted_name = matches!(&item.datum, Datum::Str(text) if expr::built_in(text).is_some());
        self.fail(if is_quoted_name { fault.help("this is a name, so write it without quotes") } else { fault })
    }

    /// Each workload, and whether they are written as a list. One `None` stands for a recipe that has no workload.
    pub(crate) fn workloads(&mut self) -> Result<(Vec<Option<Workload>>, bool), Failed> {
        let Some(item) = self.optional(Setting::Workload)? else { return Ok((vec![None], false)) };
        let workloads = self.one_or_more(&item)?.iter().map(|item| match item.datum {
            Datum::Workload(workload) => Ok(Some(workload)),
            _ => Err(self.wrong("a workload such as `8k1k`, `fixed(isl, osl)` or `agentic`", item)),
        });
        Ok((workloads.collect::<Result<_, _>>()?, matches!(item.datum, Datum::List(_))))
    }

    /// The listed concurrencies, in their order.
    pub(crate) fn points(&mut self) -> Result<Option<(Vec<i64>, Span)>, Failed> {
        let Some(item) = self.optional(Setting::Conc)? else { return Ok(None) };
        let points = self.one_or_more(&item)?.iter().map(|point| {
            if matches!(point.datum, Datum::List(_)) {
                return Err(self.fail(
                    expr::mismatch("an integer", &point.datum, point.span)
                        .help("join lists with `+`, as in `[1] + (4..64)`"),
                ));
            }
            point.count(limits::CONC, &mut self.ledger)
        });
        Ok(Some((points.collect::<Result<_, _>>()?, item.span)))
    }

    fn one_or_more<'i>(&mut self, item: &'i Item) -> Result<&'i [Item], Failed> {
        let Datum::List(list) = &item.datum else { return Ok(std::slice::from_ref(item)) };
        if list.content.is_empty() {
            return Err(self.fail(
                RuleId::Type.error(item.span, "this list is empty").help("to drop points on purpose, use `skip`"),
            ));
        }
        self.ledger.check(limits::BAND_POINTS, list.content.len(), item.span)?;
        Ok(&list.content)
    }

    pub(crate) fn engine(&mut self) -> Result<EngineKind, Failed> {
        let compute = |point: &mut Self| Ok(point.stated_engine()?.0);
        let kind = self.remembered(self.engine, &self.table.replays().engine, compute)?;
        Ok(*self.engine.insert(kind))
    }

    pub(super) fn stated_engine(&mut self) -> Result<(EngineKind, Span), Failed> {
        match self.required(Setting::Engine)? {
            Item { datum: Datum::Engine(kind), span, .. } => Ok((kind, span)),
            other => Err(self.wrong("`sglang`, `vllm`, `trtllm` or `mocker`", &other)),
        }
    }

    pub(crate) fn release(&mut self) -> Result<Release, Failed> {
        let release = self.remembered(self.release, &self.table.replays().release, |point| {
            if let Some(release) = point.stated_release()? {
                return Ok(release);
            }
            let Some(image) = point.optional(Setting::Image)? else { return Ok(Release::Unknown) };
            Ok(release_of(point.engine()?, &image.into_node()))
        })?;
        Ok(*self.release.insert(release))
    }

    pub(super) fn stated_release(&mut self) -> Result<Option<Release>, Failed> {
        let Some(Item { datum, span, .. }) = self.optional(Setting::EngineVersion)? else { return Ok(None) };
        let version = Version::parse(&datum.to_text()).ok_or_else(|| {
            self.fail(RuleId::Type.error(span, r#"expected a release such as "0.5.8" or "1.3.0rc18""#))
        })?;
        Ok(Some(Release::Exact(version, span)))
    }

    pub(super) fn image(&mut self) -> Result<Item, Failed> {
        let item = self.required(Setting::Image)?;
        self.filled_text(Setting::Image, &item).map(|_| item)
    }

    fn filled_text(&mut self, setting: Setting, item: &Item) -> Result<Text, Failed> {
        let text = expr::expect_text(&item.datum, item.span, &mut self.ledger)?;
        if text.trim().is_empty() {
            let fault = RuleId::Type.error(item.span, format!("`{}` cannot be empty", setting.name()));
            return Err(self.fail(fault.help(setting.description())));
        }
        self.ledger.spend(text.len(), item.span).map(|()| text)
    }

    pub(super) fn topology(&mut self) -> Result<(Topology, Span), Failed> {
        match self.required(Setting::Topology)? {
            Item { datum: Datum::Topology(topology), span, .. } => {
                let most = topology.roles().map(|(_, workers)| workers as usize).max().unwrap_or(0);
                self.ledger.check(limits::WORKERS, most, span).map(|()| (topology, span))
            }
            other => Err(self.wrong("a topology such as `agg`, `agg(2)`, `1p3d` or `disagg(p, d)`", &other)),
        }
    }

    /// The `model` or the `hardware`, with the recipe's changes to its fields.
    pub(super) fn facts(&mut self, setting: Setting) -> Result<(Facts, Span), Failed> {
        let item = self.required(setting)?;
        match (setting, &item.datum) {
            (Setting::Model, Datum::Model(facts)) | (Setting::Hardware, Datum::Hardware(facts)) => {
                self.ledger.spend(facts.spelling.len() + facts.base.len() + facts.stated.memory(), item.span)?;
                Ok((Facts::clone(facts), item.span))
            }
            (_, Datum::Map(_)) => Err(self.missing(setting.name(), setting.description())),
            (Setting::Model, Datum::Str(repo)) if repo.contains('/') => {
                let help =
                    format!("declare it, and assign its name: `model NAME {{ repo = {repo:?}; precision = fp8 }}`");
                Err(self.fail(expr::mismatch("the name of a model", &item.datum, item.span).help(help)))
            }
            (Setting::Model, _) => Err(self.wrong("the name of a model", &item)),
            _ => Err(self.wrong("the name of hardware, such as `h200`", &item)),
        }
    }

    pub(super) fn gpus_per_node(&mut self) -> Result<(i64, Span), Failed> {
        match self.stated(Setting::Hardware, &["gpus-per-node"], None)? {
            Some(item) => Ok((item.count(limits::WORKER_GPUS, &mut self.ledger)?, item.span)),
            None => {
                self.facts(Setting::Hardware)?;
                Err(self.missing("hardware.gpus-per-node", "Hardware without a base has only the facts that it states"))
            }
        }
    }

    pub(super) fn target(&mut self, usual: Target) -> Result<Target, Failed> {
        let newer_engine = self.engine().ok().filter(|engine| Backend::of(Some(*engine)).config.is_none());
        let Some(item) = self.optional(Setting::SrtVersion)? else {
            // Such an engine has one form of YAML, so there is nothing to choose.
            return Ok(if newer_engine.is_some() && usual.schema == Schema::V1 {
                Target::any(Schema::V2)
            } else {
                usual
            });
        };
        let parsed = item.datum.to_text().parse::<Target>();
        let target = parsed.map_err(|why| self.fail(RuleId::Type.error(item.span, why)))?;
        if let (Some(engine), Schema::V1) = (newer_engine, target.schema) {
            let message = format!("srt-slurm {target} cannot run `{}`", engine.name());
            let fault = RuleId::UnsupportedSetting.error(item.span, message);
            return Err(self.fail(fault.help("remove `srt-version`, or set it to \"2\"")));
        }
        Ok(target)
    }

    /// `file` or `name`, if it is assigned. A variant adds its name unless it sets the value itself.
    pub(super) fn label(&mut self, setting: Setting) -> Result<Option<(Text, Span)>, Failed> {
        let table = self.table;
        let Some(Found { item, step }) = self.find(table.steps(setting), 0, &[], None)? else { return Ok(None) };
        let text = self.filled_text(setting, &item)?;
        // The ending is added later, and nobody wants it twice.
        let text = text.strip_suffix(".yaml").filter(|_| setting == Setting::File).map(Text::from).unwrap_or(text);
        let text = match table.plan.variant.filter(|_| step.is_some_and(|step| !table.is_of_variant(&step))) {
            Some(variant) => match text.strip_suffix(".yml").filter(|_| setting == Setting::File) {
                Some(stem) => format_compact!("{stem}-{}.yml", variant.name),
                None => format_compact!("{text}-{}", variant.name),
            },
            None => text,
        };
        Ok(Some((text, item.span)))
    }

    /// A value that the job keeps a copy of.
    pub(super) fn kept(&mut self, setting: Setting, path: &[&str]) -> Result<Option<Item>, Failed> {
        let item = self.stated(setting, path, None)?;
        item.iter().try_for_each(|item| self.ledger.spend(item.datum.deep_bytes(), item.span))?;
        Ok(item)
    }

    /// The keys of a section that all roles share, such as `srt` or `client.env`. One that fails is left out.
    pub(super) fn section(&mut self, setting: Setting, path: &[&str]) -> Map {
        self.is_lenient = true;
        let found = self.kept(setting, path);
        self.is_lenient = false;
        self.partial |= found.is_err();
        match found.ok().flatten().map(|item| item.into_node().value) {
            Some(Value::Map(map)) => map,
            _ => Map::default(),
        }
    }
}

pub(super) fn release_of(kind: EngineKind, image: &Node) -> Release {
    image.as_str().map_or(Release::Unknown, |name| engine::of(kind).release_of(name, image.span))
}
