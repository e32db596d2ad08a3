//! Which jobs each flag and variable of the text reaches.

use std::collections::{BTreeMap, BTreeSet};

use super::site::{Form, Site};
use super::{Bump, Unit, all_variables};
use crate::base::source::{FileId, Span};
use crate::base::value::{Entry, Map, Text};
use crate::catalog::{Case, Successor};
use crate::engine::{Migration, Origin, RoleKind};
use crate::srt::{Job, Role};

/// Keys go by their places.
#[derive(Default)]
pub(super) struct Reach {
    moving: BTreeSet<Span>,
    staying: BTreeSet<Span>,
    /// The declarations of source that the jobs which move are made of, and those of the jobs that stay.
    moving_bodies: BTreeSet<Span>,
    staying_bodies: BTreeSet<Span>,
    /// The master keys behind those of `staying` that are in fragments.
    kept_by: BTreeMap<Span, BTreeSet<Text>>,
    /// Those in a moving role that also states the name that would replace them.
    pub(super) doubled: BTreeSet<Span>,
    /// Those in a moving role with attention DP ranks, and those in one with whole replicas.
    with_ranks: BTreeSet<Span>,
    with_replicas: BTreeSet<Span>,
    roles_with_ranks: BTreeSet<(FileId, RoleKind)>,
    /// The cases that hold for a moving role.
    pub(super) cases: Vec<Met>,
    /// The keys that a case is about in one moving role, and that reach another for which it does not hold.
    pub(super) disputed: BTreeSet<Span>,
    /// What the `image` setting will be in the jobs that are migrated.
    pub(super) images: Vec<String>,
}

pub(super) struct Met {
    pub(super) case: &'static Case,
    pub(super) role: RoleKind,
    /// The key that it is about.
    pub(super) key: Span,
    /// The flag beside which another may be added.
    pub(super) anchor: Span,
}

impl Reach {
    pub(super) fn of(bump: &Bump, migration: &Migration, unit: &Unit) -> Self {
        let (mut reach, mut following) = (Self::default(), BTreeSet::new());
        for (at, (job, moves)) in unit.jobs.iter().enumerate() {
            let bodies = unit.bodies.get(at).into_iter().flatten();
            let moves = *moves && job.engine == Some(migration.engine.kind());
            if !moves && !follows(migration, job) {
                let master_key = Some(&job.id.recipe).filter(|key| job.origin == Origin::Fragment && !key.is_empty());
                for span in job.roles.iter().flat_map(|role| keys(job, role)) {
                    reach.staying.insert(span);
                    reach.kept_by.entry(span).or_default().extend(master_key.cloned());
                }
                reach.staying_bodies.extend(bodies);
                continue;
            }
            let image = job.extras.image.as_str();
            let image = if moves && bump.old.is(image) { bump.new.spelt_like(image) } else { image.into() };
            if !reach.images.contains(&image) && (moves || job.release.version() == migration.version()) {
                reach.images.push(image);
            }
            for role in &job.roles {
                if moves { &mut reach.moving } else { &mut following }.extend(keys(job, role));
                reach.add_role(migration, job, role);
            }
            reach.moving_bodies.extend(bodies.filter(|_| moves));
        }
        // A job that keeps its image needs no edit of its own.
        reach.staying.extend(following.difference(&reach.moving));
        reach.cases.retain(|met| reach.moving.contains(&met.key));
        reach
    }

    fn add_role(&mut self, migration: &Migration, job: &Job, role: &Role) {
        let (engine, env) = (migration.engine, all_variables(job, role));
        let layout = engine.layout(&role.flags);
        if layout.dp_attention {
            self.with_ranks.extend(keys(job, role));
            self.roles_with_ranks.extend(keys(job, role).map(|span| (span.file, role.kind)));
        } else if layout.dp > 1 {
            self.with_replicas.extend(keys(job, role));
        }
        let flags = role.flags.iter().map(|entry| (entry, migration.flag(&entry.key)));
        for (entry, successor) in flags.chain(env.iter().map(|entry| (entry, migration.variable(&entry.key)))) {
            let is_stated = |name: &Text| {
                let mut others = role.flags.iter().chain(&env).filter(|other| other.key != entry.key);
                others.any(|other| engine.slot(&other.key).name == engine.slot(name).name)
            };
            if successor.iter().flat_map(Successor::names).any(is_stated) {
                self.doubled.insert(entry.key_span);
            }
        }
        self.add_cases(migration, role, &env);
    }

    fn add_cases(&mut self, migration: &Migration, role: &Role, env: &Map) {
        let cases = migration.cases(&role.flags, env);
        let is_in_a_case = |entry: &&Entry| cases.iter().any(|(own, _)| own.key_span == entry.key_span);
        self.disputed.extend(role.flags.iter().filter(|entry| !is_in_a_case(entry)).map(|entry| entry.key_span));
        for (entry, case) in &cases {
            let mut flags = [case.name].into_iter().chain(case.with.keys().copied());
            let anchor = flags.find_map(|name| migration.stated(&role.flags, name)).unwrap_or(entry);
            self.cases.push(Met { case, role: role.kind, key: entry.key_span, anchor: anchor.key_span });
        }
    }

    /// Whether a statement holds for every job that has its declaration, even where a later one replaces it.
    fn goes_by_body(site: &Site) -> bool {
        matches!(site.form, Form::Source { is_conditional: false, .. })
    }

    /// A key that no job gets, since another replaces it, goes along with its neighbours.
    pub(super) fn moves(&self, site: &Site) -> bool {
        if Self::goes_by_body(site) && self.moving_bodies.contains(&site.region) {
            return true;
        }
        let regions = [site.key_span, site.region, whole_file(site)];
        match regions.into_iter().find(|region| within(&self.moving, *region) || within(&self.staying, *region)) {
            Some(region) if region == site.key_span => within(&self.moving, region),
            Some(region) => !within(&self.staying, region) && !self.staying_bodies.contains(&site.region),
            None => false,
        }
    }

    /// Whether a job that keeps its image needs it as it is.
    pub(super) fn is_shared(&self, site: &Site) -> bool {
        self.staying.contains(&site.key_span) || Self::goes_by_body(site) && self.staying_bodies.contains(&site.region)
    }

    /// Whether no job at all is made of its declaration.
    pub(super) fn is_unused(&self, site: &Site) -> bool {
        !within(&self.moving, whole_file(site)) && !within(&self.staying, whole_file(site)) && !self.moves(site)
    }

    pub(super) fn why_shared(&self, site: &Site) -> String {
        let keys: Vec<String> =
            self.kept_by.get(&site.key_span).into_iter().flatten().map(|key| format!("`{key}`")).collect();
        match keys.as_slice() {
            [] => "a job that keeps its image shares it".into(),
            [key] => {
                format!("{key} keeps its image and shares this line: bump it too, or give it overrides of its own")
            }
            _ => format!("{} keep their images and share this line", keys.join(", ")),
        }
    }

    /// Whether a count of replicas is to count attention DP ranks. A count of 1 means the same either way, and must
    /// keep replacing the counts that it replaced.
    pub(super) fn counts_ranks(&self, site: &Site) -> bool {
        let mut roles = RoleKind::ALL.into_iter().filter(|role| site.role.is_none_or(|own| own == *role));
        !self.with_replicas.contains(&site.key_span)
            && (self.with_ranks.contains(&site.key_span)
                || roles.any(|role| self.roles_with_ranks.contains(&(site.key_span.file, role))))
    }
}

/// Whether a job that keeps its image needs the same edits as those that move, as one does that moved before.
/// A fragment's release is that of the keys that run it, which were asked already.
pub(super) fn follows(migration: &Migration, job: &Job) -> bool {
    job.engine == Some(migration.engine.kind())
        && job.origin != Origin::Fragment
        && job.roles.iter().all(|role| migration.suits(job.release, &role.flags, &all_variables(job, role)))
}

fn keys<'j>(job: &'j Job, role: &'j Role) -> impl Iterator<Item = Span> + 'j {
    role.flags.iter().chain(&role.env).chain(job.shared_env().into_iter().flatten()).map(|entry| entry.key_span)
}

fn whole_file(site: &Site) -> Span {
    Span { start: 0, end: u32::MAX, ..site.region }
}

fn within(spans: &BTreeSet<Span>, region: Span) -> bool {
    spans.range(Span { end: region.start, ..region }..).next().is_some_and(|span| region.contains(*span))
}
