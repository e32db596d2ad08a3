//! Tells whether two workers are the same but for some numbers among their flags.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Setup, Worker};
use crate::base::value::{Node, Value};
use crate::catalog::{Flag, Hardware, Model};

impl Worker {
    /// The flags that have another number than in `other`. `None` if anything else differs, apart from places.
    pub(crate) fn numbers_changed_from(&self, other: &Worker) -> Option<SmallVec<[&'static Flag; 4]>> {
        let is_alike = self.kind == other.kind
            && self.flags.as_written().len() == other.flags.as_written().len()
            && self.engine.kind() == other.engine.kind()
            && self.layout == other.layout
            && self.has_readable_sizes() == other.has_readable_sizes()
            && self.speculation == other.speculation
            && is_same_setup(&self.setup, &other.setup)
            && self.env == other.env;
        if !is_alike {
            return None;
        }
        let mut changed = SmallVec::new();
        for (own, theirs) in self.flags.iter().zip(other.flags.as_written()) {
            match (&own.entry.node.value, &theirs.node.value) {
                _ if own.entry.key != theirs.key => return None,
                (Value::Int(own), Value::Int(theirs)) if own == theirs => {}
                (Value::Decimal(own), Value::Decimal(theirs)) if own == theirs => {}
                (Value::Int(_) | Value::Decimal(_), Value::Int(_) | Value::Decimal(_)) => changed.push(own.flag?),
                (own, theirs) if own == theirs => {}
                _ => return None,
            }
        }
        Some(changed)
    }
}

/// Each struct is taken apart whole, so that a new field does not compile until it is compared too.
fn is_same_setup(own: &Setup, other: &Setup) -> bool {
    let Setup { release, origin, runs_dynamo, connector, model, hardware, checkpoint_names, precision, shared_env } =
        own;
    let is_same_hardware = |Hardware { name, span: _, built_in, stated }: &Hardware, other: &Hardware| {
        *name == other.name && *built_in == other.built_in && *stated == other.stated
    };
    let is_same_model = |Model { name, span: _, built_in, stated, checkpoint }: &Model, other: &Model| {
        *name == other.name
            && *built_in == other.built_in
            && *stated == other.stated
            && agree(checkpoint, &other.checkpoint, Arc::ptr_eq)
    };
    let is_same_value = |own: &Node, other: &Node| own.value == other.value;
    agree(hardware, &other.hardware, is_same_hardware)
        && agree(model, &other.model, is_same_model)
        && agree(connector, &other.connector, is_same_value)
        && agree(precision, &other.precision, is_same_value)
        && (*release, *origin, *runs_dynamo) == (other.release, other.origin, other.runs_dynamo)
        && *checkpoint_names == other.checkpoint_names
        && *shared_env == other.shared_env
}

fn agree<T>(own: &Option<T>, other: &Option<T>, is_same: impl Fn(&T, &T) -> bool) -> bool {
    match (own, other) {
        (Some(own), Some(other)) => is_same(own, other),
        _ => own.is_none() && other.is_none(),
    }
}
