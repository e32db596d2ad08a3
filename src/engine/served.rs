//! The model that a worker really serves: which checkpoint it is, and what its flags change in the config.

use super::{Engine, Flags, Knob, Setup};
use crate::base::value::{Node, Value};
use crate::catalog::{Hardware, Hints, is_shape_key};

pub(super) fn settle_model(engine: &dyn Engine, flags: &Flags, setup: &mut Setup) {
    let Some(mut model) = setup.model.take() else { return };
    for name in engine.knob(Knob::ConfigOverride) {
        let (mut changes_shape, mut changes_context) = (false, false);
        flags.for_each_key_inside(name[0], |key| {
            changes_shape |= is_shape_key(key);
            changes_context |= key.contains("max_position_embeddings") || key.contains("rope_");
        });
        if changes_shape {
            return;
        }
        if changes_context {
            model.stated.set("max-context", Node::derived(Value::Null, model.span));
        }
    }
    model.choose_checkpoint(hints(engine, flags, setup));
    setup.model = Some(model);
}

pub(super) fn hints<'a>(engine: &dyn Engine, flags: &'a Flags, setup: &'a Setup) -> Hints<'a> {
    let quantization = engine.knob(Knob::Quantization).iter().find_map(|path| flags.text(path));
    Hints {
        names: &setup.checkpoint_names,
        // TensorRT-LLM's engine builder has this key, though its server's config does not.
        quantization: quantization.or_else(|| flags.as_written().get("quantization")?.as_str()),
        is_amd: setup.hardware.as_ref().is_some_and(Hardware::is_amd),
    }
}
