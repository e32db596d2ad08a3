//! The values of the language. Unlike a `Value`, one may be a model, a topology or another typed thing.

use std::fmt;
use std::sync::Arc;

use compact_str::{ToCompactString, format_compact};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Decimal, Failed, Ledger, STEP_BYTES};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::{Entry, Formula, Map, Node, Text, Value};
use crate::catalog::{Checkpoint, EngineKind, Hardware, Hints, Model};
use crate::engine::{Parallel, RoleKind, Speculative};
use crate::srt::Workload;

#[derive(Clone, Debug)]
pub(crate) enum Datum {
    Null,
    Bool(bool),
    /// With its formula, if it follows from `conc` or `dram`.
    Int(i64, Option<Arc<Formula>>),
    Decimal(Text),
    Str(Text),
    List(Arc<Measured<Vec<Item>>>),
    Map(Arc<Measured<Record>>),
    Model(Arc<Facts>),
    Hardware(Arc<Facts>),
    Engine(EngineKind),
    Topology(Topology),
    Workload(Workload),
    Parallel(Arc<Parallel>),
    /// `None` is the word `none`.
    Speculative(Option<Arc<Speculative>>),
    Colocate,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) datum: Datum,
    pub(crate) span: Span,
    /// The text at `span` spells the value.
    pub(crate) literal: bool,
}

pub(crate) type Record = IndexMap<Text, Field, RandomState>;

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) key_span: Span,
    pub(crate) item: Item,
}

/// A list or map with its deep size. Its parts are shared, so the size is known before the whole is ever spelt out.
#[derive(Debug)]
pub(crate) struct Measured<T> {
    pub(crate) content: T,
    size: Size,
}

#[derive(Clone, Copy, Debug, Default)]
struct Size {
    items: usize,
    bytes: usize,
    depth: usize,
}

/// A model's or a node's facts.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    /// The name in source.
    pub(crate) spelling: Text,
    /// The name of the first base.
    pub(crate) base: Text,
    pub(crate) built_in: Option<&'static Map>,
    pub(crate) stated: Map,
    /// What a model's `config` describes.
    pub(crate) checkpoint: Option<Arc<Checkpoint>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topology {
    Aggregated(i64),
    Disaggregated(i64, i64),
}

impl Item {
    pub(crate) fn computed(datum: Datum, span: Span) -> Self {
        Self { datum, span, literal: false }
    }

    pub(crate) fn into_node(self) -> Node {
        match self.datum {
            Datum::Str(text) => {
                Node { value: Value::Str(text), span: self.span, indirect: !self.literal, formula: None }
            }
            _ => self.to_node(),
        }
    }

    /// A typed thing becomes its spelling.
    pub(crate) fn to_node(&self) -> Node {
        let value = match &self.datum {
            Datum::Null => Value::Null,
            Datum::Bool(value) => Value::Bool(*value),
            Datum::Int(value, _) => Value::Int(*value),
            Datum::Decimal(digits) => Value::Decimal(digits.clone()),
            Datum::List(list) => Value::List(list.content.iter().map(Item::to_node).collect()),
            Datum::Map(record) => {
                let mut map = Map::with_capacity(record.content.len());
                for (key, field) in &record.content {
                    map.push(Entry { key: key.clone(), key_span: field.key_span, node: field.item.to_node() });
                }
                Value::Map(map)
            }
            other => Value::Str(other.to_text()),
        };
        let formula = if let Datum::Int(_, formula) = &self.datum { formula.clone() } else { None };
        Node { value, span: self.span, indirect: !self.literal, formula }
    }
}

impl Datum {
    pub(crate) fn int(value: i64) -> Self {
        Self::Int(value, None)
    }

    /// Itself if it is a number, or the number that its text spells.
    pub(crate) fn as_number(&self) -> Option<Self> {
        match self {
            Self::Int(..) | Self::Decimal(_) => Some(self.clone()),
            Self::Str(text) => {
                let text = text.trim();
                let decimal = Self::Decimal(text.into());
                text.parse().ok().map(Self::int).or_else(|| Decimal::of(&decimal).map(|_| decimal))
            }
            _ => None,
        }
    }

    pub(crate) fn list(items: Vec<Item>, span: Span, ledger: &mut Ledger) -> Result<Self, Failed> {
        let size = Size::around(items.iter().map(|item| (0, &item.datum))).checked(span, ledger)?;
        ledger.spend(items.iter().map(|item| size_of::<Item>() + item.datum.own_bytes()).sum(), span)?;
        Ok(Self::List(Arc::new(Measured { content: items, size })))
    }

    pub(crate) fn map(record: Record, span: Span, ledger: &mut Ledger) -> Result<Self, Failed> {
        let size =
            Size::around(record.iter().map(|(key, field)| (key.len(), &field.item.datum))).checked(span, ledger)?;
        ledger.spend(record.values().map(|field| size_of::<Entry>() + field.item.datum.own_bytes()).sum(), span)?;
        Ok(Self::Map(Arc::new(Measured { content: record, size })))
    }

    /// Takes in a value from a catalog or an engine, every part of it at `span`.
    pub(crate) fn from_value(value: &Value, span: Span, ledger: &mut Ledger) -> Result<Self, Failed> {
        let mut item = |node: &Node| Ok(Item::computed(Self::from_value(node, span, ledger)?, span));
        Ok(match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) => Self::int(*value),
            Value::Decimal(digits) => Self::Decimal(digits.clone()),
            Value::Str(text) | Value::Date(text) => Self::Str(text.clone()),
            Value::List(nodes) => Self::list(nodes.iter().map(item).collect::<Result<_, _>>()?, span, ledger)?,
            Value::Map(map) => {
                let fields =
                    map.iter().map(|entry| Ok((entry.key.clone(), Field { key_span: span, item: item(&entry.node)? })));
                Self::map(fields.collect::<Result<_, _>>()?, span, ledger)?
            }
        })
    }

    /// The bytes that a clone copies.
    #[inline]
    pub(crate) fn own_bytes(&self) -> usize {
        if let Self::Str(text) = self { text.len() } else { 0 }
    }

    /// The bytes that it takes once it is spelt out as nodes.
    #[inline]
    pub(crate) fn deep_bytes(&self) -> usize {
        let size = self.size();
        size.bytes + size.items * size_of::<Entry>()
    }

    /// What it costs to look at every part of a list or a map.
    #[inline]
    pub(super) fn visit_bytes(&self) -> usize {
        let size = self.size();
        size.items * STEP_BYTES + size.bytes - self.own_bytes()
    }

    fn size(&self) -> Size {
        match self {
            Self::List(list) => list.size,
            Self::Map(record) => record.size,
            scalar => Size { items: 0, bytes: scalar.own_bytes(), depth: 0 },
        }
    }

    /// The value under a key of a map, a model or a node.
    pub(crate) fn field(&self, key: &str, span: Span, ledger: &mut Ledger) -> Result<Option<Item>, Failed> {
        match self {
            Self::Map(record) => Ok(record.content.get(key).map(|field| field.item.clone())),
            Self::Model(facts) | Self::Hardware(facts) => {
                let node = facts.stated.get(key).or_else(|| facts.built_in?.get(key)).filter(|node| !node.is_null());
                node.map(|node| Ok(Item::computed(Self::from_value(node, span, ledger)?, span))).transpose()
            }
            _ => Ok(None),
        }
    }

    /// The kind of value with its article, for messages.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(..) => "an integer",
            Self::Decimal(_) => "a decimal",
            Self::Str(_) => "text",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Model(_) => "a model",
            Self::Hardware(_) => "hardware",
            Self::Engine(_) => "an engine",
            Self::Topology(_) => "a topology",
            Self::Workload(_) => "a workload",
            Self::Parallel(_) => "a parallel layout",
            Self::Speculative(_) => "a speculative method",
            Self::Colocate => "`colocate`",
        }
    }

    /// What interpolation gives.
    pub(crate) fn to_text(&self) -> Text {
        match self {
            Self::Str(text) | Self::Decimal(text) => text.clone(),
            Self::Int(value, _) => value.to_compact_string(),
            Self::Model(facts) | Self::Hardware(facts) => facts.spelling.clone(),
            Self::Engine(engine) => engine.name().into(),
            Self::Topology(topology) => topology.to_compact_string(),
            Self::Workload(workload) => workload.to_compact_string(),
            Self::Parallel(parallel) => {
                let form = match (parallel.ep == Some(parallel.tp) && parallel.tp > 1, parallel.dp_attention) {
                    (true, Some(true)) => "dep",
                    (true, _) => "tep",
                    (false, _) => "tp",
                };
                format_compact!("{form}{}", parallel.tp)
            }
            Self::Speculative(Some(speculative)) => {
                format_compact!("{}{}", speculative.method.name(), speculative.tokens)
            }
            Self::Speculative(None) => "none".into(),
            Self::Colocate => "colocate".into(),
            Self::Null | Self::Bool(_) | Self::List(_) | Self::Map(_) => {
                Item::computed(self.clone(), Span::default()).to_node().to_text()
            }
        }
    }
}

impl Size {
    fn around<'a>(parts: impl Iterator<Item = (usize, &'a Datum)>) -> Self {
        parts.fold(Self { depth: 1, ..Self::default() }, |sum, (key_bytes, datum)| {
            let size = datum.size();
            Self {
                items: sum.items + size.items + 1,
                bytes: sum.bytes + key_bytes + size.bytes,
                depth: sum.depth.max(size.depth + 1),
            }
        })
    }

    fn checked(self, span: Span, ledger: &mut Ledger) -> Result<Self, Failed> {
        ledger.check(limits::VALUE_ITEMS, self.items, span)?;
        ledger.check(limits::VALUE_BYTES, self.bytes, span)?;
        ledger.check(limits::NESTING, self.depth, span).map(|()| self)
    }
}

impl Facts {
    pub(crate) fn into_model(self, span: Span) -> Model {
        Model { name: self.base, span, built_in: self.built_in, stated: self.stated, checkpoint: self.checkpoint }
    }

    /// Takes the built-in facts of the checkpoint that a model's `repo`, `path` and `precision` name.
    pub(crate) fn follow_checkpoint(&mut self) {
        let mut model = self.clone().into_model(Span::default());
        model.choose_checkpoint(Hints::default());
        self.built_in = model.built_in;
    }

    pub(crate) fn into_hardware(self, span: Span) -> Hardware {
        Hardware { name: self.base, span, built_in: self.built_in, stated: self.stated }
    }
}

impl Topology {
    /// Each role with its number of workers.
    pub(crate) fn roles(self) -> impl Iterator<Item = (RoleKind, i64)> {
        let roles = match self {
            Self::Aggregated(workers) => [Some((RoleKind::Agg, workers)), None],
            Self::Disaggregated(prefill, decode) => {
                [Some((RoleKind::Prefill, prefill)), Some((RoleKind::Decode, decode))]
            }
        };
        roles.into_iter().flatten()
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Aggregated(1) => f.write_str("agg"),
            Self::Aggregated(workers) => write!(f, "agg{workers}"),
            Self::Disaggregated(prefill, decode) => write!(f, "{prefill}p{decode}d"),
        }
    }
}
