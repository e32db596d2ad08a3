//! Whether a release takes a flag or reads a variable.

use super::{Engine, Stated, flags, spelling};
use crate::base::version::Version;
use crate::catalog::{Flag, Life, Notes, Release, Successor, Window};

/// From this release on, vLLM takes `disable-NAME` for each `enable-NAME`, and the other way round.
const INVERTS_SWITCHES: Version = Version::new(0, 33, 0);

pub(crate) enum FlagSupport {
    Taken(&'static Flag),
    /// Other releases take this spelling.
    Absent(&'static Flag, &'static Life),
    /// A prefix of several flags.
    Ambiguous(Vec<&'static Flag>),
    Unknown,
}

pub(crate) fn flag_support(engine: &dyn Engine, stated: Stated, window: Window) -> FlagSupport {
    let key = &stated.entry.key;
    let is_plain = stated.flag.is_some_and(|flag| !stated.negated && flag.life.meets(window));
    let inverted = (!is_plain).then(|| flags::inverted(engine.syntax(), &engine.catalog().flags, key)).flatten();
    if let Some(flag) = inverted.filter(|flag| window.to >= INVERTS_SWITCHES && flag.life.meets(window)) {
        return FlagSupport::Taken(flag);
    }
    if let Some(flag) = stated.flag.filter(|_| inverted.is_none() || !stated.negated) {
        let name = if stated.negated { key.get("no-".len()..).unwrap_or(key) } else { key };
        let life = if flag.has_dated_spellings() { flag.life_of(&engine.syntax().spell(name)) } else { &flag.life };
        return if life.meets(window) { FlagSupport::Taken(flag) } else { FlagSupport::Absent(flag, life) };
    }
    // A prefix that is ambiguous among all releases may have only one meaning in this one.
    let prefix = engine.syntax().spell(key.split('.').next().unwrap_or(key));
    let longer = engine.catalog().flags.starting_with(&prefix, window).filter(|_| engine.takes_command_line());
    let longer: Vec<&Flag> = longer.collect();
    match longer[..] {
        [] => FlagSupport::Unknown,
        [only] => FlagSupport::Taken(only),
        _ => FlagSupport::Ambiguous(longer),
    }
}

pub(crate) enum VariableSupport {
    /// Declared, or one of the many that engines and libraries read without declaring them.
    Read,
    Misspelt(&'static str),
    Removed {
        successor: Successor,
        /// The engine stops at start-up while it is set.
        refused: bool,
    },
}

pub(crate) fn variable_support(engine: &dyn Engine, name: &str, release: Release, window: Window) -> VariableSupport {
    let catalog = engine.catalog();
    let life = catalog.variable(name);
    if life.is_some_and(|life| life.meets(window)) {
        return VariableSupport::Read;
    }
    let notes = Notes::of(engine.kind());
    let removal = notes.removal(name, |name| catalog.variable(name).is_some_and(|life| life.meets(window)));
    let refused =
        removal.as_ref().zip(release.version()).is_some_and(|(removal, version)| removal.is_refused_in(version));
    // Nightlies get their variables from recipes of many ages, and one that is only ignored does no harm.
    let is_dropped =
        !matches!(release, Release::Nightly(..)) && life.is_some_and(|life| life.last_before(window).is_some());
    if refused || is_dropped {
        return VariableSupport::Removed {
            successor: removal.map_or(Successor::Unknown, |removal| removal.then),
            refused,
        };
    }
    let is_known = life.is_some() || notes.removal(name, |name| catalog.variable(name).is_some()).is_some();
    let nearest = (!is_known).then(|| spelling::nearest_variable(engine, name)).flatten();
    nearest.map_or(VariableSupport::Read, VariableSupport::Misspelt)
}
