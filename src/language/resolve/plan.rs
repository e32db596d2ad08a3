//! The order of layers: the recipe, the band, the variant and the variant's band, each after its own parents.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;

use super::{Child, Layer, LayerId, Program, Recipe};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::{limits, suggest};
use crate::srt::{JobId, Workload};
use crate::syntax::ast::DeclarationKind;

/// A recipe, or one variant of it. It gets one launch script.
pub(crate) struct Family<'p> {
    pub(crate) recipe: &'p Layer,
    /// The first declaration of the variant.
    pub(crate) variant: Option<&'p Layer>,
    /// One for each band, or one in all if there is no band.
    pub(crate) plans: Vec<Plan<'p>>,
}

/// The layers of one band of one family, in the order in which they apply.
pub(crate) struct Plan<'p> {
    pub(crate) recipe: &'p Layer,
    pub(crate) band: Option<&'p Layer>,
    pub(crate) variant: Option<&'p Layer>,
    pub(crate) layers: Vec<&'p Layer>,
    /// The layers from this index on are the variant's.
    pub(crate) variant_start: usize,
}

type Order = IndexSet<LayerId, RandomState>;

/// The declarations of each band or variant, by name. `true` marks one that a variant made.
type Gathered<'p> = IndexMap<&'p str, SmallVec<[(LayerId, bool); 2]>, RandomState>;

impl Program {
    /// The recipe itself, then each variant.
    pub(crate) fn families(&self, recipe: Recipe, diagnostics: &mut Vec<Diagnostic>) -> Vec<Family<'_>> {
        let mut own = Order::default();
        self.linearize(recipe.layer, &mut own);
        let (mut bands, mut variants) = (Gathered::default(), Gathered::default());
        self.gather(own.iter(), DeclarationKind::Band, false, &mut bands, diagnostics);
        self.gather(own.iter(), DeclarationKind::Variant, false, &mut variants, diagnostics);

        let recipe = &self.layers[recipe.layer];
        let mut plans = bands.len().max(1);
        if let Err(fault) = within_limits(plans, own.len(), recipe) {
            diagnostics.push(fault);
            return Vec::new();
        }
        let mut families = vec![self.family(recipe, &own, &bands, &[], diagnostics)];
        for declarations in variants.values() {
            let mut order = own.clone();
            declarations.iter().for_each(|(id, _)| self.linearize(*id, &mut order));
            let mut bands = bands.clone();
            self.gather(order.iter().skip(own.len()), DeclarationKind::Band, true, &mut bands, diagnostics);
            plans += bands.len().max(1);
            if let Err(fault) = within_limits(plans, order.len(), recipe) {
                diagnostics.push(fault);
                return Vec::new();
            }
            families.push(self.family(recipe, &own, &bands, declarations, diagnostics));
        }
        families
    }

    fn family<'p>(
        &'p self,
        recipe: &'p Layer,
        own: &Order,
        bands: &Gathered,
        variant_layers: &[(LayerId, bool)],
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Family<'p> {
        let variant = variant_layers.first().map(|(id, _)| &self.layers[*id]);
        let mut plan = |band_layers: &[(LayerId, bool)]| {
            let mut order = own.clone();
            let mut add_band = |order: &mut Order, of_variant: bool| {
                for (id, _) in band_layers.iter().filter(|(_, by_variant)| *by_variant == of_variant) {
                    let start = order.len();
                    self.linearize(*id, order);
                    let nested =
                        order.iter().skip(start).map(|id| &self.layers[*id]).find(|layer| !layer.children.is_empty());
                    diagnostics.extend(nested.map(|parent| nested_in_band(&self.layers[*id], parent)));
                }
            };
            add_band(&mut order, false);
            let variant_start = order.len();
            variant_layers.iter().for_each(|(id, _)| self.linearize(*id, &mut order));
            add_band(&mut order, true);
            let band = band_layers.first().map(|(id, _)| &self.layers[*id]);
            Plan { recipe, band, variant, layers: order.iter().map(|id| &self.layers[*id]).collect(), variant_start }
        };
        let plans =
            if bands.is_empty() { vec![plan(&[])] } else { bands.values().map(|layers| plan(layers)).collect() };
        Family { recipe, variant, plans }
    }

    /// Adds a layer after its parents, depth first from the left. Each applies once, at its first place.
    fn linearize(&self, id: LayerId, order: &mut Order) {
        if !order.contains(&id) {
            self.layers[id].parents.iter().for_each(|parent| self.linearize(*parent, order));
            order.insert(id);
        }
    }

    fn gather<'p, 'a>(
        &'p self,
        layers: impl Iterator<Item = &'a LayerId>,
        kind: DeclarationKind,
        by_variant: bool,
        gathered: &mut Gathered<'p>,
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        let mut damaged = false;
        for layer in layers.map(|id| &self.layers[*id]) {
            damaged |= layer.damaged;
            for child in &layer.children {
                match child {
                    Child::Declare(id) if self.layers[*id].kind == kind => {
                        gathered.entry(&self.layers[*id].name).or_default().push((*id, by_variant));
                    }
                    // A profile may be used with and without the band that it removes, but a recipe knows.
                    Child::Unset(unset, name, span) if *unset == kind => {
                        let was_there = gathered.shift_remove(name.as_str()).is_some();
                        if !was_there && layer.body.in_recipe && !damaged {
                            let fault = RuleId::UnknownName
                                .error(*span, format!("there is no {} `{name}` to remove", kind.keyword()));
                            diagnostics.push(fault.suggest(suggest::nearest(name, gathered.keys().copied())));
                        }
                    }
                    _ => {}
                }
            }
        }
    }
}

/// Each plan holds the order of all its layers, so the two counts multiply.
fn within_limits(plans: usize, layers: usize, recipe: &Layer) -> Result<(), Diagnostic> {
    limits::DEPLOYMENTS.check(plans, recipe.span)?;
    limits::COMPUTED_BYTES.check(plans.saturating_mul(layers * size_of::<[usize; 2]>()), recipe.span).map_err(|fault| {
        fault.help(format!("the {plans} bands and variants of this recipe count together, with {layers} layers each"))
    })
}

fn nested_in_band(band: &Layer, parent: &Layer) -> Diagnostic {
    RuleId::Declaration
        .error(band.span, format!("the parent `{}` has bands or variants, which a band cannot have", parent.name))
        .related(parent.span, "declared here")
        .help("make it a parent of the recipe")
}

impl Plan<'_> {
    pub(crate) fn job_id(&self, workload: Option<Workload>, names_workload: bool, conc: Option<i64>) -> JobId {
        let [band, variant] = [self.band, self.variant].map(|layer| layer.map(|layer| layer.name.clone()));
        JobId { recipe: self.recipe.name.clone(), band, row: None, variant, workload, names_workload, conc }
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.layers.iter().any(|layer| layer.damaged)
    }
}
