//! Finds the `parallel` and `speculative` settings that write exactly a role's values, by asking the engine what
//! each candidate would write.

use super::role::{Leaf, Unclaimed, flatten};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text};
use crate::catalog::Release;
use crate::engine::{Engine, FlagPath, Parallel, RoleKind, Settings, Speculative};
use crate::import::literal;
use crate::import::setting::{Action, Setting};
use crate::syntax::spell;

pub(super) fn flag_slot(engine: &dyn Engine, path: &[impl AsRef<str>]) -> Vec<Text> {
    let name = path.first().map(|flag| engine.slot(flag.as_ref()).name);
    ["flags".into()].into_iter().chain(name).chain(path.iter().skip(1).map(|key| key.as_ref().into())).collect()
}

fn slots(engine: &dyn Engine, flags: &[FlagPath], variables: &[&str]) -> Vec<Vec<Text>> {
    let variables = variables.iter().map(|name| vec!["env".into(), Text::from(*name)]);
    flags.iter().map(|path| flag_slot(engine, path)).chain(variables).collect()
}

impl Unclaimed<'_> {
    fn within<'s>(&'s self, slots: &'s [Vec<Text>]) -> impl Iterator<Item = &'s Leaf> {
        self.leaves.iter().filter(|leaf| is_within(leaf, slots))
    }

    fn claim(&mut self, slots: &[Vec<Text>]) -> Vec<Leaf> {
        self.leaves.extract_if(.., |leaf| is_within(leaf, slots)).collect()
    }
}

fn is_within(leaf: &Leaf, slots: &[Vec<Text>]) -> bool {
    slots.iter().any(|slot| leaf.slot.starts_with(slot))
}

fn typed(role: Option<RoleKind>, name: &str, value: String, from: &[Leaf]) -> Setting {
    let origins = from.iter().filter_map(|leaf| leaf.origin.clone()).collect();
    Setting { origins, ..Setting::new(role, &[name], Action::Set(value)) }
}

pub(super) fn parallel(engine: &dyn Engine, release: Release, unclaimed: &mut Unclaimed) -> Option<Setting> {
    let slots = slots(engine, engine.parallel_slots(), &[]);
    let stated: Vec<&Leaf> = unclaimed.within(&slots).collect();
    let sizes = 1..=limits::WORKER_GPUS.max as i64;
    let layout = Some(engine.layout(&unclaimed.role.flags)).filter(|layout| sizes.contains(&layout.gpus))?;
    let options = |size: i64| if size == 1 { vec![None, Some(1)] } else { vec![Some(size)] };
    // An engine may overrule the stated expert parallelism, so each stated size is tried for it.
    let mut eps: Vec<Option<i64>> = vec![None, Some(layout.ep)];
    eps.extend(
        stated.iter().map(|leaf| leaf.value.as_int()).filter(|size| size.is_some_and(|size| sizes.contains(&size))),
    );
    let dp_attentions =
        if layout.dp_attention { [Some(true), None, Some(false)] } else { [None, Some(false), Some(true)] };

    let mut candidates = vec![Parallel { tp: layout.tp, ..Parallel::default() }];
    candidates = vary(candidates, &[layout.tp, (layout.tp / layout.dp).max(1)], |parallel, tp| parallel.tp = tp);
    candidates = vary(candidates, &dp_attentions, |parallel, on| parallel.dp_attention = on);
    candidates = vary(candidates, &[None, Some(layout.dp)], |parallel, dp| parallel.dp = dp);
    candidates = vary(candidates, &options(layout.dcp), |parallel, dcp| parallel.dcp = dcp);
    candidates = vary(candidates, &options(layout.pp), |parallel, pp| parallel.pp = pp);
    candidates = vary(candidates, &eps, |parallel, ep| parallel.ep = ep);

    let is_exact = |written: Settings| {
        let is_stated = |(path, value): &(FlagPath, _)| {
            stated.iter().any(|leaf| leaf.value == *value && leaf.slot == flag_slot(engine, path))
        };
        // A spelling that depends on an unknown release is kept as the file has it.
        written.caveat.is_none() && written.flags.len() == stated.len() && written.flags.iter().all(is_stated)
    };
    let found = candidates.iter().find(|candidate| engine.write_parallel(candidate, release).is_ok_and(is_exact))?;
    Some(typed(Some(unclaimed.role.kind), "parallel", spell_parallel(found), &unclaimed.claim(&slots)))
}

/// Each candidate with each distinct option.
fn vary<T: Copy + PartialEq>(candidates: Vec<Parallel>, options: &[T], set: fn(&mut Parallel, T)) -> Vec<Parallel> {
    let mut varied = Vec::new();
    for candidate in candidates {
        for (_, option) in options.iter().enumerate().filter(|(at, option)| !options[..*at].contains(option)) {
            let mut candidate = candidate.clone();
            set(&mut candidate, *option);
            varied.push(candidate);
        }
    }
    varied
}

fn spell_parallel(parallel: &Parallel) -> String {
    let Parallel { tp, mut ep, dp, pp, dcp, mut dp_attention } = *parallel;
    let mut function = "tp";
    if ep.take_if(|ep| *ep == tp && tp > 1).is_some() {
        function = if dp_attention.take_if(|on| *on).is_some() { "dep" } else { "tep" };
    }
    let sizes = [("dp", dp), ("ep", ep), ("pp", pp), ("dcp", dcp)];
    let mut arguments: String =
        sizes.iter().filter_map(|(name, size)| Some(format!(", {name} = {}", (*size)?))).collect();
    arguments.extend(dp_attention.map(|on| format!(", dp-attention = {on}")));
    format!("{function}({tp}{arguments})")
}

/// The settings, and the values in their slots that they do not write, which must be stated after them.
///
/// In the recipe of a master key `acceptance` would not be written, and the method's other names, such as NEXTN, are
/// too usual to lose the setting for.
pub(super) fn speculative(
    engine: &dyn Engine,
    release: Release,
    roles: &mut [Unclaimed],
    is_of_key: bool,
) -> (Vec<Setting>, Vec<(RoleKind, Leaf)>) {
    let slots = slots(engine, engine.speculative_slots(), engine.speculative_variables());
    let candidates = |unclaimed: &Unclaimed| {
        let found = engine.speculation(&unclaimed.role.flags, &unclaimed.role.env);
        let found = found.filter(|found| found.tokens > 0 && found.draft.as_deref().is_none_or(spell::is_spellable));
        let both = found.into_iter().flat_map(|found| [found.clone(), Speculative { acceptance: None, ..found }]);
        both.filter(move |candidate| !is_of_key || candidate.acceptance.is_none())
    };
    let suits = |candidate: &Speculative, unclaimed: &Unclaimed, by_convention| {
        let written = written(engine, candidate, unclaimed.role.kind, by_convention, release)?;
        // A role that speculates against the convention is clearer with a setting of its own.
        let is_given = |leaf: &Leaf, stated: &Leaf| {
            is_same(leaf, stated) || is_of_key && leaf.slot == stated.slot && leaf.value.as_str().is_some()
        };
        let is_exact = written.iter().all(|leaf| unclaimed.within(&slots).any(|stated| is_given(leaf, stated)))
            && (candidates(unclaimed).next().is_none() || written.iter().any(|leaf| leaf.path[0] == "flags"));
        is_exact.then_some(written)
    };

    let mut choices = Vec::new();
    let for_all = roles.last().into_iter().flat_map(candidates).find_map(|candidate| {
        let written = roles.iter().map(|role| suits(&candidate, role, true)).enumerate();
        Some((None, written.map(|(at, written)| Some((at, written?))).collect::<Option<Vec<_>>>()?, candidate))
    });
    choices.extend(for_all);
    if choices.is_empty() {
        choices.extend(roles.iter().enumerate().filter_map(|(at, role)| {
            let mut candidates = candidates(role);
            candidates.find_map(|found| Some((Some(role.role.kind), vec![(at, suits(&found, role, false)?)], found)))
        }));
    }

    let (mut settings, mut leftovers) = (Vec::new(), Vec::new());
    for (scope, by_role, speculative) in choices {
        let mut claimed = Vec::new();
        for (at, written) in by_role {
            for leaf in roles[at].claim(&slots) {
                match written.iter().any(|written| is_same(written, &leaf)) {
                    true => claimed.push(leaf),
                    false => leftovers.push((roles[at].role.kind, leaf)),
                }
            }
        }
        settings.push(typed(scope, "speculative", spell_speculative(&speculative), &claimed));
    }
    (settings, leftovers)
}

fn is_same(one: &Leaf, other: &Leaf) -> bool {
    one.slot == other.slot && one.value == other.value
}

/// All that a `speculative` setting writes for a role.
fn written(
    engine: &dyn Engine,
    speculative: &Speculative,
    role: RoleKind,
    by_convention: bool,
    release: Release,
) -> Option<Vec<Leaf>> {
    let settings = engine.write_speculative(speculative, role, by_convention, release).ok()?;
    let node = |value| Node::derived(value, Span::default());
    let (mut flags, mut env) = (Map::default(), Map::default());
    settings.flags.into_iter().for_each(|(path, value)| flags.set_at(path, node(value)));
    settings.env.into_iter().for_each(|(name, value)| env.set(name, node(value)));
    if let Some(length) = &speculative.acceptance {
        literal::variable(&length.to_text())?;
        engine.pin_acceptance(&node(length.clone()), &mut flags, &mut env);
    }
    let mut leaves = Vec::new();
    flatten(&flags, &mut vec!["flags".into()], &mut leaves);
    leaves.iter_mut().for_each(|leaf| leaf.slot = flag_slot(engine, &leaf.path[1..]));
    flatten(&env, &mut vec!["env".into()], &mut leaves);
    Some(leaves)
}

fn spell_speculative(speculative: &Speculative) -> String {
    let arguments = [
        speculative.draft.as_ref().map(|draft| format!(", draft = {}", spell::string(draft))),
        speculative.topk.map(|topk| format!(", topk = {topk}")),
        speculative.acceptance.as_ref().map(|length| format!(", acceptance = {}", length.to_text())),
    ];
    format!(
        "{}({}{})",
        speculative.method.name(),
        speculative.tokens,
        arguments.into_iter().flatten().collect::<String>()
    )
}
