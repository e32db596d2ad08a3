//! A rule's `bad` and `good` blocks, made into source that builds one job.

use std::fmt::Write;

use super::WrittenRule;
use crate::base::source::Span;
use crate::base::value::Text;
use crate::catalog::{EngineKind, FlagCatalog, Notes};
use crate::syntax::ast::{self, ExprKind, StatementKind};

#[derive(Default)]
pub(crate) struct Examples {
    pub(crate) bad: Option<Example>,
    /// It is laid over `bad`.
    pub(crate) good: Option<Example>,
}

pub(crate) struct Example {
    /// With its braces.
    pub(crate) span: Span,
    /// Each path that it assigns outside any inner block, with the value if that is a name.
    assigned: Vec<(String, Option<Text>)>,
}

fn dotted(path: &ast::Path) -> String {
    path.segments.iter().map(|segment| segment.text.as_str()).collect::<Vec<_>>().join(".")
}

impl From<&ast::Block> for Example {
    fn from(block: &ast::Block) -> Self {
        let mut assigned = Vec::new();
        for statement in &block.statements {
            if let StatementKind::Assign { path, value } = &statement.kind {
                let name = if let ExprKind::Path(name) = &value.kind { Some(dotted(name).into()) } else { None };
                assigned.push((dotted(path), name));
            }
        }
        Self { span: block.span, assigned }
    }
}

impl WrittenRule {
    /// A file with the recipe `example`. `text` is that of the rule's file, and `engine` runs it unless it names one.
    pub(crate) fn example_source(&self, is_good: bool, text: &str, engine: EngineKind) -> Option<String> {
        let good = if is_good { Some(self.examples.good.as_ref()?) } else { None };
        let layers: Vec<(&str, &Example)> = [("bad", self.examples.bad.as_ref()), ("good", good)]
            .into_iter()
            .filter_map(|(name, it)| Some((name, it?)))
            .collect();
        let last = |path: &str| layers.iter().flat_map(|(_, it)| &it.assigned).rfind(|(own, _)| own == path);
        let named = |path: &str| last(path).and_then(|(_, name)| name.as_deref());

        let engine = named("engine").and_then(EngineKind::named).unwrap_or(engine);
        let usual = Notes::of(engine).assumed_release().or(FlagCatalog::of(engine).newest());
        let release = self.releases.as_ref().map(|releases| releases.last()).or(usual);
        let (hardware, image) = match (engine, release) {
            (EngineKind::Sglang, Some(release)) => ("h200", format!("lmsysorg/sglang:v{release}")),
            (EngineKind::Vllm, Some(release)) => ("h200", format!("vllm/vllm-openai:v{release}")),
            (EngineKind::Trtllm, Some(release)) => ("h200", format!("nvcr.io/nvidia/tensorrt-llm/release:{release}")),
            (EngineKind::Atom, Some(release)) => ("mi355x", format!("rocm/atom:atom{release}")),
            (EngineKind::Atom, None) => ("mi355x", "example".into()),
            _ => ("h200", "example".into()),
        };
        let mut source = format!(
            "profile usual {{\n  model = deepseek-r1\n  hardware = {hardware}\n  engine = {}\n  image = \"{image}\"\n  \
             topology = agg\n  parallel = tp(8)\n  workload = 1k1k\n  conc = 4\n}}\n",
            engine.name()
        );
        let mut parent = "usual";
        for (name, example) in &layers {
            let _ = writeln!(source, "profile {name} : {parent} {}", text.get(example.span.range())?);
            parent = name;
        }
        // A built-in model has neither a place nor a precision, and a declared one keeps its own.
        let model = named("model").unwrap_or("deepseek-r1");
        let is_built_in = crate::catalog::Model::built_in(model).is_some();
        let mut rest = String::new();
        if is_built_in && last("model.path").or(last("model.repo")).is_none() {
            let _ = writeln!(rest, "  model.path = \"/models/{model}\"");
        }
        if is_built_in && last("model.precision").is_none() {
            rest += "  model.precision = fp8\n";
        }
        (!layers.is_empty()).then(|| format!("{source}recipe example : {parent} {{\n{rest}}}\n"))
    }
}
