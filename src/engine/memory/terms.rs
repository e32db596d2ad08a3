//! An estimate as a sum, from the GPU's memory down to the pool.

use super::{FractionOf, GIB, Memory};
use crate::catalog::{Fitted, Part};

pub(crate) struct Term {
    pub(crate) name: &'static str,
    /// Negative for what is taken away.
    pub(crate) bytes: f64,
    /// The constant that it is proportional to.
    pub(crate) fitted: Option<Fitted>,
}

pub(crate) const OUTSIDE: &str = "outside the memory fraction";

const WEIGHTS: &[(&str, &[Part])] = &[
    ("weights: routed experts", &[Part::Experts]),
    ("weights: attention", Part::ATTENTION),
    ("weights: dense layers and shared experts", &[Part::Dense, Part::SharedExperts, Part::Router]),
    ("weights: embedding and head", &[Part::Embedding, Part::Head]),
    ("weights: vision encoder", &[Part::Vision]),
];

impl Memory {
    /// The terms add up to the pool, in the order in which the engine takes them. Where the pool is not known, they end
    /// with the weights.
    pub(crate) fn terms(&self) -> Vec<Term> {
        let taken = |name, bytes: f64, fitted| Term { name, bytes: -bytes, fitted };
        let overhead = |name| self.budget.overhead.iter().map(move |it| taken(name, it.value() * GIB, Some(*it)));
        let left = |terms: &[Term]| terms.iter().map(|term| term.bytes).sum::<f64>();
        let outside = |terms: &[Term]| taken(OUTSIDE, (1.0 - self.budget.fraction) * left(terms).max(0.0), None);
        let fraction_of = Some(self.budget.fraction_of).filter(|_| self.budget.stated_bytes.is_none());

        let mut terms = vec![Term { name: "memory that the engine sees", bytes: self.total, fitted: None }];
        if fraction_of == Some(FractionOf::FreeAtStart) {
            terms.extend(overhead("context and communicators"));
        }
        if matches!(fraction_of, Some(FractionOf::Gpu | FractionOf::FreeAtStart)) {
            terms.push(outside(&terms));
        }
        for (name, parts) in WEIGHTS {
            terms.push(taken(name, parts.iter().map(|part| self.parts[*part]).sum(), None));
        }
        terms.push(taken("weights: MTP layer", self.mtp, None));
        let margin = self.weights - self.counted_weights();
        terms.push(taken("weights: norms, scales and padding", margin, Some(Fitted::WeightsMargin)));
        if self.unknown_pool().is_none() {
            if matches!(fraction_of, Some(FractionOf::Gpu | FractionOf::FreeAtPeak)) {
                terms.extend(overhead("context, communicators and graphs"));
                terms.push(taken("activations of a full step", self.activations, Some(Fitted::ActivationBytes)));
            }
            if fraction_of == Some(FractionOf::FreeAtPeak) {
                terms.push(outside(&terms));
            }
            terms.push(taken("states of requests", self.pool.states, None));
            let spare = left(&terms) - self.pool.bytes;
            terms.push(taken(if spare > 0.0 { "beyond the pool's stated size" } else { "shortfall" }, spare, None));
        }
        terms.retain(|term| term.bytes.abs() >= 1.0);
        terms
    }
}
