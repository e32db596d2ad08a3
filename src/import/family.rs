//! What shows only when the jobs of a folder are seen together: values that follow `batch`, values that the roles
//! share, and MTP twins.

use foldhash::{HashMap, HashSet};

use super::folder::Recipe;
use super::setting::{Action, Bond, Key, Setting, merge_roles};
use crate::base::value::Text;
use crate::engine::RoleKind;

pub(super) const VARIANT: &str = "mtp";
/// A token budget is the batch times the tokens of one step. A greater multiple is likely to be chance.
const MOST_TOKENS_IN_A_STEP: i64 = 8;

/// Writes a flag in terms of `batch` where it moves with it in most recipes.
pub(super) fn follow_batch(recipes: &mut [Recipe]) {
    let mut stated: HashMap<Key, usize> = HashMap::default();
    let mut following: HashMap<(Key, String), Vec<i64>> = HashMap::default();
    for recipe in recipes.iter() {
        let batches = batches(recipe);
        for setting in &recipe.settings {
            *stated.entry(setting.key.clone()).or_default() += 1;
            if let Some((formula, batch)) = formula(&batches, setting) {
                following.entry((setting.key.clone(), formula)).or_default().push(batch);
            }
        }
    }
    following.retain(|(key, formula), batches| {
        let least = if formula.contains('*') { 3 } else { 2 };
        batches.len() >= least && 2 * batches.len() > stated[key] && batches.iter().any(|batch| *batch != batches[0])
    });
    for recipe in recipes {
        let batches = batches(recipe);
        for setting in &mut recipe.settings {
            if let Some((formula, _)) = formula(&batches, setting)
                && following.contains_key(&(setting.key.clone(), formula.clone()))
            {
                setting.action = Action::Set(formula);
            }
        }
    }
}

fn batches(recipe: &Recipe) -> HashMap<Option<RoleKind>, i64> {
    let batches = recipe.settings.iter().filter(|setting| setting.is("batch") && !setting.key.in_variant);
    batches.filter_map(|setting| Some((setting.key.role, setting.value()?.parse().ok()?))).collect()
}

/// A flag's value in terms of its role's batch, with that batch.
fn formula(batches: &HashMap<Option<RoleKind>, i64>, setting: &Setting) -> Option<(String, i64)> {
    let is_free_flag = setting.bond == Bond::Free && setting.key.path.first().is_some_and(|first| first == "flags");
    let value =
        setting.value().filter(|value| is_free_flag && (value.parse::<i64>().is_ok() || value.ends_with(')')))?;
    let batch = *batches.get(&setting.key.role)?;
    let formula = match value.parse::<i64>() {
        Ok(number) if number == batch => "batch".into(),
        Ok(number) if number % batch == 0 && (2..=MOST_TOKENS_IN_A_STEP).contains(&(number / batch)) => {
            format!("batch * {}", number / batch)
        }
        Ok(_) => return None,
        Err(_) => {
            let (start, step) =
                value.rsplit_once(&format!(", {batch}, ")).filter(|(start, _)| start.contains("range("))?;
            step.strip_suffix(')')?.parse::<i64>().ok().map(|step| format!("{start}, batch, {step})"))?
        }
    };
    Some((formula, batch))
}

/// States once each value on which the roles agree in every recipe.
pub(super) fn share_roles(recipes: &mut [Recipe]) {
    let may_merge = |setting: &Setting| setting.bond != Bond::Speculation;
    let mut differing: HashSet<Vec<Text>> = HashSet::default();
    for recipe in recipes.iter() {
        let merged = merge_roles(recipe.settings.clone(), &recipe.roles, may_merge);
        differing
            .extend(merged.into_iter().filter(|setting| setting.key.role.is_some()).map(|setting| setting.key.path));
    }
    for recipe in recipes {
        let settings = std::mem::take(&mut recipe.settings);
        recipe.settings = merge_roles(settings, &recipe.roles, |setting| {
            may_merge(setting) && !differing.contains(&setting.key.path)
        });
    }
}

/// Makes `X-mtp` a variant of `X`.
pub(super) fn pair_twins(recipes: &mut Vec<Recipe>) {
    let places: HashMap<String, usize> =
        recipes.iter().enumerate().map(|(at, recipe)| (recipe.file.clone(), at)).collect();
    let mut is_twin = vec![false; recipes.len()];
    for at in 0..recipes.len() {
        let (stem, extension) = super::folder::split_extension(&recipes[at].file);
        let base = stem.strip_suffix(VARIANT).and_then(|stem| stem.strip_suffix('-'));
        let Some(&base) = base.and_then(|stem| places.get(&format!("{stem}{extension}"))) else { continue };
        if !is_twin[base]
            && !recipes[at].has_variant()
            && [base, at].iter().all(|at| !recipes[*at].is_plain && recipes[*at].sweep.is_empty())
            && let Some(changes) = changes(&recipes[base], &recipes[at])
        {
            recipes[base].settings.extend(changes);
            is_twin[at] = true;
        }
    }
    let mut is_twin = is_twin.into_iter();
    recipes.retain(|_| is_twin.next() == Some(false));
}

/// The body of the `when eval` that turns a job into its accuracy job. It stays in the job's band, after all else.
pub(super) fn changes_for_accuracy(job: &Recipe, accuracy: &Recipe) -> Option<Vec<Setting>> {
    let mut changes = changes(job, accuracy)?;
    // `speculative` unsets its group itself.
    let restates_speculation = changes.iter().any(|it| it.is("speculative") && it.key.role.is_none());
    let is_of_speculation = |key: &Key| speculation(job).any(|(own, _)| (own.role, &own.path) == (key.role, &key.path));
    changes.retain(|setting| match setting.action {
        Action::Declare => false,
        Action::Unset => !(restates_speculation && is_of_speculation(&setting.key)),
        _ => true,
    });
    Some(changes.into_iter().map(|setting| Setting { bond: Bond::Local, ..setting }).collect())
}

/// The body of the variant that turns `base` into `twin`, unless a variant cannot.
fn changes(base: &Recipe, twin: &Recipe) -> Option<Vec<Setting>> {
    if base.roles != twin.roles {
        return None;
    }
    let keeps_speculation = speculation(base).eq(speculation(twin));
    let [of_base, of_twin] = [base, twin].map(|recipe| recipe.settings.iter().map(Setting::meaning).collect());
    let has = |meanings: &HashSet<(&Key, &Action)>, setting: &Setting| {
        (setting.bond != Bond::Speculation || keeps_speculation) && meanings.contains(&setting.meaning())
    };

    let mut changes = vec![Setting::bare(Action::Declare)];
    let added: Vec<&Setting> =
        twin.settings.iter().filter(|setting| !has(&of_base, setting) && !setting.is("file")).collect();
    let assigned = added.iter().filter(|setting| setting.value().is_some());
    let assigned: HashSet<_> = assigned.map(|setting| (setting.key.role, setting.key.path.as_slice())).collect();
    for setting in base.settings.iter().filter(|setting| !has(&of_twin, setting) && !setting.is("file")) {
        let Key { role, path, .. } = &setting.key;
        let is_replaced_at = |length| [None, *role].into_iter().any(|role| assigned.contains(&(role, &path[..length])));
        match setting.action {
            Action::Unset => return None,
            Action::Set(_) if setting.is("engine") => return None,
            Action::Set(_) if !(1..=path.len()).any(is_replaced_at) => {
                changes.push(Setting::new(setting.key.role, &setting.key.path, Action::Unset));
            }
            _ => {}
        }
    }
    changes.extend(added.into_iter().cloned());
    // A comment that only the twin has on a value that it shares would otherwise be lost.
    let known: HashSet<&String> =
        base.settings.iter().flat_map(|setting| &setting.comments).map(|comment| &comment.text).collect();
    for setting in twin.settings.iter().filter(|setting| has(&of_base, setting)) {
        let new = setting.comments.iter().filter(|comment| !comment.is_heading() && !known.contains(&comment.text));
        changes.extend(new.map(|comment| Setting::bare(Action::Remark(about(&setting.key, &comment.text)))));
    }
    if let (Some(stem), Some(name)) = (&base.name, &twin.name)
        && *name != format!("{stem}-{VARIANT}")
    {
        changes.push(Setting::new(None, &["name"], Action::Set(super::names::job(name, &base.label))));
    }
    changes.iter_mut().for_each(|setting| setting.key.in_variant = true);
    Some(changes)
}

fn speculation(recipe: &Recipe) -> impl Iterator<Item = (&Key, &Action)> {
    recipe.settings.iter().filter(|setting| setting.bond == Bond::Speculation).map(Setting::meaning)
}

fn about(key: &Key, comment: &str) -> String {
    format!("# `{}`: {}", key.dotted(), comment.trim_start_matches(['#', ' ']))
}

/// The roles that any of the recipes has.
pub(super) fn roles<'a>(recipes: impl Iterator<Item = &'a Recipe> + Clone) -> Vec<RoleKind> {
    RoleKind::ALL.into_iter().filter(|role| recipes.clone().any(|recipe| recipe.roles.contains(role))).collect()
}
