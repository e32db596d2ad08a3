//! Values that a flag does not take: their type, their range, their choices and their JSON.

use super::{Check, Rule, new_text, with_fix};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::suggest;
use crate::base::value::{Entry, Node, Value};
use crate::catalog::{Flag, FlagKind, Notes, Range};
use crate::engine::{Findings, Origin, Stated, Worker, integer, is_keying_error};

pub(super) const RULE: Rule = Rule {
    id: RuleId::FlagValue,
    checks: &[Check::Worker(check)],
    summary: "A flag's value that has the wrong type, is out of range, is none of its choices or is not JSON",
    why: "srtctl passes values on without reading them, and the engine's parser stops on a wrong one. Two traps come \
          from srtctl itself: it passes the text `\"true\"` as a value, which a switch does not take, and it prints a \
          YAML mapping as Python, which is not JSON.\n\nWhat no release takes is an error. Choices and types change \
          between releases, so these are errors only when the image names a release that the catalog covers. \
          Where plugins add values, as for attention backends and parsers, a slip from a known one is a warning.",
    bad: example!(sglang, ["tp-size: 8", "mem-fraction-static: 82"]),
    good: example!(sglang, ["tp-size: 8", "mem-fraction-static: 0.82"]),
};

fn check(worker: &Worker, found: &mut Findings) {
    for stated in worker.flags.iter() {
        let flag = stated.flag.filter(|flag| stated.inner.is_none() && flag.life.meets(worker.window));
        match flag {
            _ if !worker.engine.takes_command_line() => {
                flag.into_iter().for_each(|flag| check_typed(worker, flag, stated.entry, found))
            }
            _ if !stated.is_passed() => {}
            _ if stated.entry.node.as_map().is_some() && worker.setup.origin != Origin::Source => {
                found.push(python_mapping(stated.entry, found));
            }
            Some(flag) => check_words(worker, flag, stated, found),
            None => {}
        }
    }
}

/// A flag where a worker states it.
#[derive(Clone, Copy)]
struct Site<'a> {
    worker: &'a Worker,
    flag: &'a Flag,
    entry: &'a Entry,
}

fn python_mapping(entry: &Entry, found: &Findings) -> Diagnostic {
    let message = format!("srtctl would pass `{}` as a Python dictionary, which is not JSON", entry.key);
    let json = entry.node.to_json();
    let help = if json.len() <= 100 {
        format!("write it as text: '{json}'")
    } else {
        "write it as JSON in single quotes".into()
    };
    found.start(Severity::Error, entry.key_span, message).help(help)
}

/// A value that becomes the words of a command line, where `8` and `"8"` are the same.
fn check_words(worker: &Worker, flag: &Flag, stated: Stated, found: &mut Findings) {
    let (entry, node, kind) = (stated.entry, &stated.entry.node, flag.kind_in(worker.window));
    let site = Site { worker, flag, entry };
    let is_filled_in = node.indirect && worker.setup.origin != Origin::Source;
    let finding = match (kind, &node.value) {
        (FlagKind::Bool, Value::Bool(_)) => None,
        (FlagKind::Bool, _) if flag.value_optional => None,
        // A sweep turns each boolean into this text, which is `swept-switch`.
        (FlagKind::Bool, Value::Str(text)) if is_filled_in && matches!(text.as_str(), "True" | "False") => None,
        (FlagKind::Bool, _) => Some(switch_with_value(worker, entry, found)),
        (FlagKind::Any, Value::Bool(_)) => None,
        (_, Value::Bool(_)) if flag.value_optional => None,
        (_, Value::Bool(_)) => Some(wrong_type(site, kind, node, found)),
        (FlagKind::Json, _) => return check_json(worker, flag, stated, found),
        _ if flag.holds_json => return check_json(worker, flag, stated, found),
        (FlagKind::List | FlagKind::Any, Value::List(items)) => {
            items.iter().find_map(|item| check_word(site, flag.item.unwrap_or(FlagKind::Any), item, found))
        }
        (FlagKind::List, _) => check_word(site, flag.item.unwrap_or(FlagKind::Any), node, found),
        (_, Value::List(items)) if items.len() == 1 => check_word(site, kind, &items[0], found),
        (_, Value::List(_)) => Some(wrong_type(site, kind, node, found)),
        _ => check_word(site, kind, node, found),
    };
    found.extend(finding);
}

fn switch_with_value(worker: &Worker, entry: &Entry, found: &Findings) -> Diagnostic {
    let text = entry.node.to_text();
    let message = format!("`{}` is a switch, but srtctl would pass it the value `{text}`", entry.key);
    match ["true", "false"].into_iter().find(|word| text.eq_ignore_ascii_case(word)) {
        Some(word) => {
            let advice = format!("write `{word}` without quotes");
            let finding = found.start(worker.always_refused(), entry.node.span, message).help(&advice);
            // For some switches `false` does nothing, so a person should choose.
            with_fix(finding, advice, [new_text(worker, &entry.node, word.into()).filter(|_| word == "true")])
        }
        None => found.start(worker.not_catalogued(), entry.node.span, message).help("write `true` or `false`"),
    }
}

fn check_word(site: Site, kind: FlagKind, node: &Node, found: &Findings) -> Option<Diagnostic> {
    let fits = match kind {
        FlagKind::Int => integer(node).is_some(),
        FlagKind::Float => number(node).is_some(),
        FlagKind::SizeInt => integer(node).is_some() || node.as_str().is_some_and(is_size),
        _ => true,
    };
    match fits {
        true => out_of_range(site, node, found).or_else(|| wrong_choice(site, node, found)),
        false => Some(wrong_type(site, kind, node, found)),
    }
}

fn check_json(worker: &Worker, flag: &Flag, stated: Stated, found: &mut Findings) {
    let entry = stated.entry;
    match stated.json() {
        Ok(node) => check_inner(worker, flag, node, found),
        // Some JSON flags also take a name or a path.
        Err(_)
            if entry
                .node
                .as_str()
                .is_some_and(|text| !text.contains(['{', '"']) && worker.engine.catalog().inner(flag).is_none()) => {}
        Err(why) => {
            let message = format!("`{}` is not valid JSON: {why}", entry.key);
            let finding = found.start(worker.always_refused(), entry.node.span, message);
            found.push(finding.help("JSON has double quotes, lower-case `true` and no comma after the last item"));
        }
    }
}

fn check_inner(worker: &Worker, flag: &Flag, node: &Node, found: &mut Findings) {
    let Some((known, keys)) = worker.engine.catalog().inner(flag).zip(node.as_map()) else { return };
    for entry in keys {
        if let Some(key) = known.get(&entry.key).filter(|key| key.life.meets(worker.window)) {
            check_typed(worker, key, entry, found);
        }
    }
}

/// A value inside JSON or a config file. The engines read these with pydantic, which also takes a number as text.
fn check_typed(worker: &Worker, flag: &Flag, entry: &Entry, found: &mut Findings) {
    let (site, node, kind) = (Site { worker, flag, entry }, &entry.node, flag.kind_in(worker.window));
    let is_scalar = node.as_map().is_none() && node.as_list().is_none();
    let fits = match kind {
        _ if node.is_null() => return,
        FlagKind::Bool => crate::srt::fields::boolean(node).is_some(),
        FlagKind::Int => number(node).is_some_and(|number| number.fract() == 0.0),
        FlagKind::Float => number(node).is_some(),
        FlagKind::String => is_scalar,
        FlagKind::List => node.as_list().is_some(),
        FlagKind::Map => node.as_map().is_some(),
        _ => true,
    };
    let finding = match node.as_list() {
        _ if !fits => Some(wrong_type(site, kind, node, found)),
        Some(items) => items.iter().find_map(|item| check_word(site, flag.item.unwrap_or(FlagKind::Any), item, found)),
        None if is_scalar => out_of_range(site, node, found).or_else(|| wrong_choice(site, node, found)),
        None => return check_inner(worker, flag, node, found),
    };
    found.extend(finding.map(|finding| finding.subject(entry.key.as_str())));
}

fn wrong_type(Site { worker, flag, entry }: Site, kind: FlagKind, node: &Node, found: &Findings) -> Diagnostic {
    let severity = if flag.range.is_some() { worker.always_refused() } else { worker.not_catalogued() };
    let given = match &node.value {
        Value::List(_) | Value::Map(_) => node.kind().into(),
        scalar => format!("`{}`", scalar.to_text()),
    };
    let finding =
        found.start(severity, node.span, format!("`{}` takes {}, not {given}", entry.key, kind.description()));
    match (&node.value, kind) {
        (Value::Bool(_), FlagKind::String) => {
            finding.help("YAML reads `on` and `yes` as true: quote them to pass them as text")
        }
        _ => finding,
    }
}

fn out_of_range(Site { worker, flag, entry }: Site, node: &Node, found: &Findings) -> Option<Diagnostic> {
    let bounds = [(flag.ge, "at least"), (flag.gt, "above"), (flag.le, "at most"), (flag.lt, "below")];
    if flag.range.is_none() && bounds.iter().all(|(bound, _)| bound.is_none()) {
        return None;
    }
    let value = number(node)?;
    let (severity, wanted) = match flag.range {
        Some(Range::Count) if value < 1.0 => (worker.always_refused(), "at least 1".into()),
        Some(Range::Fraction) if !(value > 0.0 && value <= 1.0) => {
            (worker.always_refused(), "above 0 and at most 1".into())
        }
        _ => {
            let tests = [f64::ge, f64::gt, f64::le, f64::lt];
            let mut broken = bounds
                .iter()
                .zip(tests)
                .filter_map(|((bound, words), holds)| Some((bound.filter(|bound| !holds(&value, bound))?, words)));
            // The catalog has the bounds of the newest release only.
            broken.next().map(|(bound, words)| (Severity::Warning, format!("{words} {bound}")))?
        }
    };
    let finding = found.start(severity, node.span, format!("`{}` must be {wanted}, not {}", entry.key, node.to_text()));
    Some(match flag.range {
        Some(Range::Fraction) if (2.0..=100.0).contains(&value) => {
            finding.help(format!("it is no percentage: write {}", value / 100.0))
        }
        _ => finding,
    })
}

fn wrong_choice(Site { worker, flag, entry }: Site, node: &Node, found: &Findings) -> Option<Diagnostic> {
    if !flag.lists_values() {
        return None;
    }
    let (text, is_checked) = (node.to_text(), flag.checks_choices(worker.window));
    let life = flag.life_of_choice(&text);
    if life.is_some_and(|life| !is_checked || life.meets(worker.window)) || !is_checked && flag.suggests(&text) {
        return None;
    }
    if worker.newer_values(flag.name).is_some_and(|values| values.contains(&text.as_str())) {
        return None;
    }
    let values = flag.values(worker.window);
    let nearest = suggest::nearest_within(&text, values.iter().map(String::as_str), (text.len() / 4).clamp(1, 3));
    let (key, title) = (&entry.key, worker.title());
    let listed = || format!("it takes {}", values.join(", "));
    if !is_checked {
        // Values such as `glm45` and `glm47` differ by a digit on purpose.
        let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
        let nearest = nearest.filter(|nearest| letters(nearest) != letters(&text));
        let is_unlisted = flag.is_closed && node.as_str().is_some_and(|name| !name.eq_ignore_ascii_case("none"));
        let is_unlisted = is_unlisted && !flag.suggests(&text.replace('-', "_"));
        let severity = if is_unlisted && flag.refuses_unlisted { worker.not_catalogued() } else { Severity::Warning };
        let message = format!("{title} is not known to take `{text}` for `{key}`");
        return (nearest.is_some() || is_unlisted)
            .then(|| found.start(severity, node.span, message).help(listed()).suggest(nearest));
    }
    let message = match life.map(|life| (life.last_before(worker.window), life.next_after(worker.window))) {
        Some((Some(last), _)) => format!("{title} no longer takes `{text}` for `{key}`: its last release is {last}"),
        Some((None, Some(first))) => format!("{title} does not take `{text}` for `{key}` yet: it was added in {first}"),
        _ => format!("{title} does not take `{text}` for `{key}`"),
    };
    let finding = worker.with_release(found.start(worker.not_catalogued(), node.span, message));
    let renamed = Notes::of(worker.engine.kind())
        .renamed_value(flag, &text)
        .filter(|new| values.iter().any(|value| value == new));
    let is_only_slip = |name: &str| values.iter().all(|value| is_keying_error(&text, value) == (value == name));
    let meant = nearest.filter(|name| name.eq_ignore_ascii_case(&text) || life.is_none() && is_only_slip(name));
    Some(match renamed.or(meant) {
        Some(new) => {
            let advice = format!("write `{new}`");
            with_fix(finding.help(&advice), advice, [new_text(worker, node, format!("\"{new}\""))])
        }
        None => finding.help(listed()).suggest(nearest.filter(|_| life.is_none())),
    })
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// `8k`, `1.5M` or `auto`.
fn is_size(text: &str) -> bool {
    let digits = text.trim_end_matches('i').strip_suffix(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']);
    text == "auto" || digits.is_some_and(|digits| digits.parse::<f64>().is_ok())
}
