//! Tells whether two workers are the same but for some numbers among their flags.
//!
//! Values are compared by their spelling, since a rule can read a number as text.

use std::mem::discriminant;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Setup, Speculative, Worker};
use crate::base::value::{Map, Node, Value};
use crate::catalog::{Flag, Hardware, Model};

impl Worker {
    /// The flags that have another number than in `other`. `None` if anything else differs, apart from places.
    pub(crate) fn numbers_changed_from(&self, other: &Worker) -> Option<SmallVec<[&'static Flag; 4]>> {
        let is_alike = self.kind == other.kind
            && self.flags.as_written().len() == other.flags.as_written().len()
            && self.engine.kind() == other.engine.kind()
            && self.layout == other.layout
            && self.has_readable_sizes() == other.has_readable_sizes()
            && agree(&self.speculation, &other.speculation, is_same_speculation)
            && is_same_setup(&self.setup, &other.setup)
            && self.env.is_spelt_as(&other.env);
        if !is_alike {
            return None;
        }
        let mut changed = SmallVec::new();
        for (own, theirs) in self.flags.iter().zip(other.flags.as_written()) {
            match (&own.entry.node.value, &theirs.node.value) {
                _ if own.entry.key != theirs.key => return None,
                (own, theirs) if own.is_spelt_as(theirs) => {}
                (Value::Int(_) | Value::Decimal(_), Value::Int(_) | Value::Decimal(_)) => changed.push(own.flag?),
                _ => return None,
            }
        }
        Some(changed)
    }
}

fn is_same_speculation(own: &Speculative, other: &Speculative) -> bool {
    own == other && agree(&own.acceptance, &other.acceptance, Value::is_spelt_as)
}

/// The setup, the model and the hardware are taken apart whole, so that a new field of theirs must be compared too.
fn is_same_setup(own: &Setup, other: &Setup) -> bool {
    let Setup { release, origin, runs_dynamo, connector, model, hardware, checkpoint_names, precision, shared_env } =
        own;
    let is_same_entry = |own: &&Map, other: &&Map| own.is_spelt_as(other);
    let is_same_hardware = |Hardware { name, span: _, built_in, stated }: &Hardware, other: &Hardware| {
        *name == other.name && agree(built_in, &other.built_in, is_same_entry) && stated.is_spelt_as(&other.stated)
    };
    let is_same_model = |Model { name, span: _, built_in, stated, checkpoint }: &Model, other: &Model| {
        *name == other.name
            && agree(built_in, &other.built_in, is_same_entry)
            && stated.is_spelt_as(&other.stated)
            && agree(checkpoint, &other.checkpoint, Arc::ptr_eq)
    };
    let is_same_value = |own: &Node, other: &Node| own.is_spelt_as(other);
    agree(hardware, &other.hardware, is_same_hardware)
        && agree(model, &other.model, is_same_model)
        && agree(connector, &other.connector, is_same_value)
        && agree(precision, &other.precision, is_same_value)
        && (discriminant(release), release.version()) == (discriminant(&other.release), other.release.version())
        && (*origin, *runs_dynamo) == (other.origin, other.runs_dynamo)
        && *checkpoint_names == other.checkpoint_names
        && shared_env.is_spelt_as(&other.shared_env)
}

fn agree<T>(own: &Option<T>, other: &Option<T>, is_same: impl Fn(&T, &T) -> bool) -> bool {
    match (own, other) {
        (Some(own), Some(other)) => is_same(own, other),
        _ => own.is_none() && other.is_none(),
    }
}
