//! Flags, and keys inside flags, that the engine's release or entry point does not take.

use super::{Check, Rule, flag_value, new_key, with_fix};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::suggest;
use crate::base::value::{Entry, Map, Node, Value};
use crate::catalog::{DynamoCatalog, Flag, FlagSet, Life, Notes, Successor, Window};
use crate::engine::{
    Findings, FlagSupport, Guess, Stated, Worker, dashed, flag_support, guess, guess_among, is_keying_error,
};
use crate::rules::job::other_options::check_router;
use crate::srt::Common;

pub(super) const RULE: Rule = Rule {
    id: RuleId::EngineFlag,
    checks: &[Check::Common(check_frontend), Check::Worker(check)],
    summary: "A flag that the engine's release does not take: misspelt, not yet added, removed or refused under Dynamo",
    why: "The engine stops on an unknown flag, after the nodes are allocated and the image is pulled. Keys inside JSON \
          flags and config sections are checked too.\n\n\
          | The flag is | Catalogued release | Nightly or alias | Newer release |\n|---|---|---|---|\n\
          | an API server's on a Dynamo worker, or a key that belongs inside another flag | error | error | warning |\n\
          | removed, not yet added, ambiguous, another engine's, or a slip away from a real one | error | warning | \
          warning |\n\
          | unlike any known one, as a plugin's may be | warning | warning | warning |\n\n\
          A flag with a warning is passed on. TensorRT-LLM's catalog is of one release, so in releases far from that \
          a key is reported only if it is close to a known one. The same goes for the arguments of Dynamo's frontend, \
          with a warning, and for those of the routers, with an error.\n\n\
          srtctl writes a dash for each underscore of a key, also after the dot of one such as \
          `attention-config.use_trtllm_attention`, where vLLM needs the underscores. In YAML, write such a key as JSON. \
          Source is built to that form.",
    bad: example!(sglang, ["tp-size: 8", "mem-fraction-statc: 0.8"]),
    good: example!(sglang, ["tp-size: 8", "mem-fraction-static: 0.8"]),
};

fn check(worker: &Worker, found: &mut Findings) {
    let is_command_line = worker.engine.takes_command_line();
    for stated in worker.flags.iter().filter(|stated| stated.is_passed() || !is_command_line) {
        let finding = match flag_support(worker.engine, stated, worker.window) {
            FlagSupport::Taken(flag) => {
                check_inside(worker, stated, flag, found);
                refused_by_dynamo(worker, stated.entry, flag, found)
            }
            FlagSupport::Absent(flag, life) => {
                (!is_dynamos(worker, stated.entry)).then(|| absent(worker, stated.entry, flag, life, found))
            }
            FlagSupport::Ambiguous(_) | FlagSupport::Unknown if is_taken_on_the_way(worker, stated.entry) => None,
            FlagSupport::Unknown if worker.newer_values(&stated.entry.key).is_some() => None,
            FlagSupport::Ambiguous(flags) => Some(ambiguous(worker, stated.entry, &flags, found)),
            FlagSupport::Unknown => unknown(worker, stated.entry, found),
        };
        found.extend(finding);
    }
    worker.engine.check_spelling(worker, found);
    // A misspelt switch that is off does nothing today, and would fail on the day that it is turned on.
    for stated in worker.flags.iter().filter(|stated| is_command_line && !stated.is_passed() && stated.flag.is_none()) {
        if let Guess::Slip { name, .. } = guess_for(worker, &stated.entry.key)
            && !is_taken_on_the_way(worker, stated.entry)
        {
            let message = format!("{} has no flag `{}`", worker.title(), stated.entry.key);
            found.push(found.start(Severity::Warning, stated.entry.key_span, message).suggest(Some(&name)));
        }
    }
}

fn guess_for(worker: &Worker, key: &str) -> Guess {
    // No engine has this many flags, and a search for each would take minutes in a huge file.
    const MOST_FLAGS: usize = 1024;
    if worker.flags.as_written().len() > MOST_FLAGS { Guess::Nothing } else { guess(worker.engine, key, worker.window) }
}

/// The flag of Dynamo's worker that a key names. They go on a command line, so a config file has none.
fn dynamo_flag(worker: &Worker, key: &str) -> Option<&'static Flag> {
    let known = DynamoCatalog::get().worker(worker.engine.kind()).filter(|_| worker.engine.takes_command_line())?;
    known.named(&dashed(key))
}

fn is_dynamos(worker: &Worker, entry: &Entry) -> bool {
    worker.setup.runs_dynamo && dynamo_flag(worker, &entry.key).is_some()
}

/// Whether srtctl or Dynamo takes the key before the engine sees it.
fn is_taken_on_the_way(worker: &Worker, entry: &Entry) -> bool {
    worker.engine.launcher_keys().contains(&entry.key.as_str()) || is_dynamos(worker, entry)
}

fn refused_by_dynamo(worker: &Worker, entry: &Entry, flag: &Flag, found: &Findings) -> Option<Diagnostic> {
    if !flag.is_for_server() || !worker.setup.runs_dynamo || is_dynamos(worker, entry) {
        return None;
    }
    let message = format!(
        "`{}` is a flag of {}'s API server, which a Dynamo worker does not run",
        entry.key,
        worker.engine.title()
    );
    let help = match dynamo_flag(worker, &format!("dyn-{}", flag.name)) {
        Some(counterpart) => format!("write `{}`, which is Dynamo's", counterpart.name),
        None => "remove it, or use the engine's own frontend".into(),
    };
    Some(found.start(worker.always_refused(), entry.key_span, message).help(help))
}

/// A flag or an inner key that other releases have.
fn absent(worker: &Worker, entry: &Entry, flag: &Flag, life: &Life, found: &Findings) -> Diagnostic {
    let (key, title) = (&entry.key, worker.title());
    let start = |message| {
        let finding = found.start(worker.not_catalogued(), entry.key_span, message);
        worker.with_release(finding.subject(key.as_str()))
    };
    let rename = |finding: Diagnostic, name: &str| {
        let is_free = worker
            .flags
            .as_written()
            .iter()
            .all(|other| other.key == *key || worker.engine.slot(&other.key).name != name);
        with_fix(
            finding,
            format!("write `{name}`"),
            [new_key(entry, name).filter(|_| is_free && worker.window.certain)],
        )
    };
    if let Some(spelling) = flag.spellings().find(|spelling| flag.life_of(spelling).meets(worker.window)) {
        let finding = start(format!("{title} does not know the spelling `{key}`"));
        let spelling =
            if flag.negatable && key.starts_with("no-") { format!("no-{spelling}") } else { spelling.into() };
        return rename(finding.help(format!("write `{spelling}`")), &spelling);
    }
    let Some(last) = life.last_before(worker.window) else {
        let first = life.next_after(worker.window).map_or(String::new(), |first| format!(": it was added in {first}"));
        let finding = start(format!("{title} does not have `{key}` yet{first}"));
        return match worker.engine.predecessor(flag, worker.window) {
            Some(older) => rename(finding.help(format!("write `{}`, or use a newer image", older.name)), older.name),
            None => finding.help("use a newer image, or remove the flag"),
        };
    };
    let finding = start(format!("{title} no longer has `{key}`: its last release is {last}"));
    match Notes::of(worker.engine.kind()).successor(flag) {
        Some(Successor::Rename(name)) => rename(finding.help(format!("write `{name}`")), &name),
        Some(successor) => finding.help(successor.advice()),
        None => finding.help("remove it, or keep an older image"),
    }
}

fn ambiguous(worker: &Worker, entry: &Entry, flags: &[&Flag], found: &Findings) -> Diagnostic {
    const SHOWN: usize = 4;
    let names: Vec<String> = flags.iter().take(SHOWN).map(|flag| format!("`{}`", flag.name)).collect();
    let message = format!("`{}` is short for {} flags of {}", entry.key, flags.len(), worker.title());
    let help = format!("write it out: {}{}", names.join(", "), if flags.len() > SHOWN { " and so on" } else { "" });
    found.start(worker.not_catalogued(), entry.key_span, message).help(help)
}

fn unknown(worker: &Worker, entry: &Entry, found: &Findings) -> Option<Diagnostic> {
    let (key, is_command_line) = (&entry.key, worker.engine.takes_command_line());
    let start = |severity| {
        let message = format!("{} has no {} `{key}`", worker.title(), if is_command_line { "flag" } else { "key" });
        worker.with_release(found.start(severity, entry.key_span, message))
    };
    if dynamo_flag(worker, key).is_some() {
        return Some(start(worker.always_refused()).help("only a Dynamo worker takes it, and this job starts none"));
    }
    let rename = |finding: Diagnostic, name: &str| {
        let is_free = worker
            .flags
            .as_written()
            .iter()
            .all(|other| worker.engine.slot(&other.key).name != worker.engine.slot(name).name);
        let edit = new_key(entry, name).filter(|_| is_free && (finding.is_error() || is_keying_error(key, name)));
        with_fix(finding.suggest(Some(name)), format!("write `{name}`"), [edit])
    };
    Some(match guess_for(worker, key) {
        Guess::Respelt(name) => rename(start(worker.always_refused()), &name),
        Guess::Inside { flag, key } => {
            start(worker.always_refused()).help(format!("`{key}` is a key inside `{}`", flag.name))
        }
        Guess::Slip { name, is_alone: true } => rename(start(worker.not_catalogued()), &name),
        Guess::Slip { name, .. } | Guess::Foreign(name) => start(worker.not_catalogued()).suggest(Some(&name)),
        Guess::Like(_) | Guess::Nothing if !worker.engine.lists_every_key(worker) => return None,
        // Plugins and patched images add flags under a release's own tag.
        Guess::Like(name) => start(Severity::Warning).suggest(Some(&name)),
        Guess::Nothing => start(Severity::Warning).help("no catalogued release has it; it is passed on as it is"),
    })
}

fn check_inside(worker: &Worker, stated: Stated, flag: &'static Flag, found: &mut Findings) {
    let Some(known) = worker.engine.catalog().inner(flag) else { return };
    if let Some(path) = stated.inner {
        let key = path.split(['.', '+']).next().unwrap_or(path);
        let entry = Entry::new(key, Node::derived(Value::Null, stated.entry.key_span));
        check_keys(worker, flag, known, &Map::from_iter([entry]), found);
    } else if let Some(keys) = stated.json().ok().and_then(|node| node.as_map()) {
        check_keys(worker, flag, known, keys, found);
    }
}

fn check_keys(worker: &Worker, flag: &Flag, known: &'static FlagSet, keys: &Map, found: &mut Findings) {
    for entry in keys {
        let finding = match known.get(&entry.key) {
            Some(key) if !key.life.meets(worker.window) => absent(worker, entry, key, &key.life, found),
            Some(key) => {
                if let Some((known, keys)) = worker.engine.catalog().inner(key).zip(entry.node.as_map()) {
                    check_keys(worker, key, known, keys, found);
                }
                continue;
            }
            None => {
                let guess = guess_among(known, &entry.key, worker.window);
                let meant = match &guess {
                    Guess::Respelt(name) => Some(name.clone()),
                    Guess::Slip { name, is_alone: true } if is_keying_error(&entry.key, name) => Some(name.clone()),
                    _ => None,
                };
                let (severity, nearest) = match guess {
                    Guess::Respelt(name) => (worker.always_refused(), Some(name)),
                    Guess::Slip { name, .. } => (worker.not_catalogued(), Some(name)),
                    _ if !worker.engine.lists_every_key(worker) => continue,
                    Guess::Like(name) => (Severity::Warning, Some(name)),
                    _ => (Severity::Warning, None),
                };
                let message = format!("{} has no key `{}` in `{}`", worker.title(), entry.key, flag.name);
                let finding = found.start(severity, entry.key_span, message).subject(entry.key.as_str());
                let finding = worker.with_release(finding).suggest(nearest.as_deref());
                match meant.filter(|name| keys.get(name).is_none()) {
                    Some(name) => with_fix(finding, format!("write `{name}`"), [new_key(entry, &name)]),
                    None => finding,
                }
            }
        };
        found.push(finding);
    }
}

/// Which Dynamo runs is seldom known, so only a slip from an argument of any release is reported.
fn check_frontend(job: &Common, found: &mut Vec<Diagnostic>) {
    check_router(&RULE, job, found);
    let Some(args) = job.frontend_args().filter(|args| !args.is_empty() && job.frontend() == "dynamo") else { return };
    let Some(known) = DynamoCatalog::get().frontend() else { return };
    for entry in args {
        if let Some(flag) = known.named(&entry.key) {
            found.extend(misspelt_choice(flag, entry));
        } else if let Guess::Respelt(name) | Guess::Slip { name, .. } = guess_among(known, &entry.key, Window::ANY) {
            let message = match name.starts_with(entry.key.as_str()) {
                true => format!("`{}` is cut short, and works only while one argument starts with it", entry.key),
                false => format!("Dynamo's frontend has no argument `{}`", entry.key),
            };
            found.push(RULE.id.warning(entry.key_span, message).suggest(Some(&name)));
        }
    }
}

fn misspelt_choice(flag: &Flag, entry: &Entry) -> Option<Diagnostic> {
    let text = entry.node.as_str().filter(|text| flag.lists_values() && flag.life_of_choice(text).is_none())?;
    let values = flag.values(Window::ANY);
    let nearest = suggest::nearest(text, values.iter().map(String::as_str)).filter(|_| !flag.suggests(text))?;
    let message = format!("Dynamo's frontend is not known to take `{text}` for `{}`", entry.key);
    Some(flag_value::RULE.id.warning(entry.node.span, message).suggest(Some(nearest)))
}
