//! What an unknown flag or variable was meant to be. A name is searched for once on each thread.

use std::cell::RefCell;
use std::hash::Hash;
use std::thread::LocalKey;

use foldhash::HashMap;

use super::{Cap, Engine, dashed};
use crate::base::suggest;
use crate::base::value::Text;
use crate::catalog::{DynamoCatalog, EngineKind, Flag, FlagSet, Notes, Window};

#[derive(Clone)]
pub(crate) enum Guess {
    /// The same name but for its case, its separators or leading dashes, or a short form that a recipe cannot use.
    Respelt(Text),
    /// A key that belongs inside a flag.
    Inside {
        flag: &'static Flag,
        key: &'static str,
    },
    /// An edit or two away. If it is not alone in that, a person must choose.
    Slip {
        name: Text,
        is_alone: bool,
    },
    /// This engine's name for another engine's flag.
    Foreign(Text),
    /// Similar enough to mention.
    Like(Text),
    Nothing,
}

type Memo<K, V> = RefCell<HashMap<K, V>>;

fn remembered<K: Hash + Eq, V: Clone>(memo: &'static LocalKey<Memo<K, V>>, key: K, search: impl FnOnce() -> V) -> V {
    // An editor stays open for days, and sends a new name at each keystroke.
    const MOST: usize = 4096;
    memo.with_borrow(|memo| memo.get(&key).cloned()).unwrap_or_else(|| {
        let found = search();
        memo.with_borrow_mut(|memo| {
            if memo.len() >= MOST {
                memo.clear();
            }
            memo.insert(key, found.clone());
        });
        found
    })
}

/// For a key among a role's flags.
pub(crate) fn guess(engine: &dyn Engine, key: &str, window: Window) -> Guess {
    thread_local!(static MEMO: Memo<(EngineKind, Text, Window), Guess> = RefCell::default());
    remembered(&MEMO, (engine.kind(), key.into(), window), || {
        let known = &engine.catalog().flags;
        let short = known.iter(window).find(|flag| flag.short_names().any(|short| short == key));
        let dynamos = DynamoCatalog::get().worker(engine.kind()).filter(|_| engine.takes_command_line());
        let names = spellings(known, window).chain(dynamos.into_iter().flat_map(|known| spellings(known, Window::ANY)));
        match (short, nearest(key, &names.collect::<Vec<Text>>())) {
            (Some(flag), _) => Guess::Respelt(flag.name.into()),
            (None, respelt @ Guess::Respelt(_)) => respelt,
            (None, near) => inside(engine, key, window).or_else(|| foreign(engine, key)).unwrap_or(near),
        }
    })
}

/// For a key of a section, or an argument of another program.
pub(crate) fn guess_among(known: &'static FlagSet, key: &str, window: Window) -> Guess {
    thread_local!(static MEMO: Memo<(*const FlagSet, Text, Window), Guess> = RefCell::default());
    remembered(&MEMO, (known, key.into(), window), || nearest(key, &spellings(known, window).collect::<Vec<Text>>()))
}

fn spellings(known: &FlagSet, window: Window) -> impl Iterator<Item = Text> {
    known.iter(window).flat_map(|flag| {
        let negation = flag.negatable.then(|| compact_str::format_compact!("no-{}", flag.name));
        flag.spellings().map(Text::const_new).chain(negation)
    })
}

fn nearest(key: &str, names: &[Text]) -> Guess {
    let names = || names.iter().map(Text::as_str);
    let bare = key.trim_start_matches('-');
    if let Some(name) = names().find(|name| *name == bare).or_else(|| suggest::nearest_within(bare, names(), 0)) {
        return Guess::Respelt(name.into());
    }
    let edits = if key.len() < 8 { 1 } else { 2 };
    let close = || names().filter(|name| may_be_within(key, name, edits));
    match suggest::nearest_within(key, close(), edits) {
        Some(name) => {
            let is_alone = suggest::nearest_within(key, close().filter(|other| *other != name), edits).is_none();
            Guess::Slip { name: name.into(), is_alone }
        }
        None => suggest::nearest(key, names()).map_or(Guess::Nothing, |name| Guess::Like(name.into())),
    }
}

fn inside(engine: &dyn Engine, key: &str, window: Window) -> Option<Guess> {
    let (catalog, key) = (engine.catalog(), key.replace('-', "_"));
    // `moe_backend` for `moe_config.backend`
    for flag in catalog.flags.iter(window) {
        let rest = flag.name.strip_suffix("config").and_then(|section| key.strip_prefix(section));
        if let Some(known) = rest.and_then(|rest| catalog.inner(flag)?.get(rest)) {
            return Some(Guess::Inside { flag, key: known.name });
        }
    }
    // A word alone, such as `mode`, could be anybody's.
    let mut flags = catalog.flags.iter(window).filter(|_| key.contains('_'));
    flags.find_map(|flag| Some(Guess::Inside { flag, key: catalog.inner(flag)?.get(&key)?.name }))
}

fn foreign(engine: &dyn Engine, key: &str) -> Option<Guess> {
    if let Some(name) = Notes::of(engine.kind()).counterpart(&dashed(key)) {
        return Some(Guess::Foreign(name.into()));
    }
    let is_named = |cap: &Cap| {
        let flags = EngineKind::ALL.into_iter().filter_map(|other| super::of(other).cap_flag(*cap)?.last());
        flags.into_iter().any(|flag| dashed(flag) == dashed(key))
    };
    let cap = [Cap::Batch, Cap::Memory, Cap::Context].into_iter().find(is_named)?;
    Some(Guess::Foreign(engine.cap_flag(cap)?.join(".").into()))
}

/// The known variable that a name is a slip away from.
pub(super) fn nearest_variable(engine: &dyn Engine, name: &str) -> Option<&'static str> {
    thread_local!(static MEMO: Memo<(EngineKind, Text), Option<&'static str>> = RefCell::default());
    // Short names are close to each other by chance.
    let edits = match name.len() {
        ..12 => return None,
        12..30 => 1,
        _ => 2,
    };
    remembered(&MEMO, (engine.kind(), name.into()), || {
        // `_FP4` and `_FP8` differ on purpose.
        let letters = |name: &'_ str| name.replace(|c: char| c.is_ascii_digit(), "");
        let close = engine.catalog().variable_names().filter(|known| may_be_within(name, known, edits));
        let mut close: Vec<&str> = close.filter(|known| letters(known) != letters(name)).collect();
        close.sort_unstable();
        suggest::nearest_within(name, close, edits)
    })
}

/// Whether one letter of a long name was dropped, doubled or swapped with the next. Real names seldom differ like that,
/// while they do differ by one changed letter or digit, as `fp4` and `fp8` do.
pub(crate) fn is_keying_error(written: &str, name: &str) -> bool {
    const SHORTEST: usize = 8;
    let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "");
    let is_changed_letter = strsim::hamming(written, name) == Ok(1);
    name.len() >= SHORTEST
        && strsim::osa_distance(written, name) == 1
        && !is_changed_letter
        && digits(written) == digits(name)
}

/// A quick test that rules out most names: an edit adds at most one letter and removes at most one.
fn may_be_within(a: &str, b: &str, edits: usize) -> bool {
    if a.len().abs_diff(b.len()) > edits {
        return false;
    }
    let mut surplus = [0i32; 32];
    for (word, step) in [(a, 1), (b, -1)] {
        word.bytes().filter(u8::is_ascii_alphabetic).for_each(|letter| surplus[usize::from(letter % 32)] += step);
    }
    surplus.iter().map(|count| count.unsigned_abs() as usize).sum::<usize>() <= 2 * edits
}
