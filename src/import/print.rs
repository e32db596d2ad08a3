//! Writes a folder's profiles and recipes as source. The formatter indents it and breaks what is too wide.

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::describe::Declarations;
use super::factor::Body;
use super::family;
use super::folder::Recipe;
use super::setting::{Action, Bond, Comment, Setting, merge_roles};
use crate::base::value::Text;
use crate::engine::RoleKind;
use crate::syntax::spell;

/// The typed settings in the order in which they are written. Those of one group share a line in a recipe.
const TYPED: [&[&str]; 5] = [
    &["model", "hardware", "engine"],
    &["image", "engine-version", "srt-version"],
    &["file", "name"],
    &["topology", "workload", "conc"],
    &["parallel", "speculative", "batch", "memory", "context", "nodes", "gpus"],
];
/// The most settings in a block on one line.
const MOST_IN_A_ROW: usize = 4;

pub(super) fn source(
    declarations: &Declarations,
    profiles: &[(String, Body)],
    recipes: &[Recipe],
    bodies: &[Body],
) -> String {
    let mut printer = Printer { variant_head: format!("variant {}", family::VARIANT), said: HashSet::default() };
    let declaration = |head: String, body: &Body, is_spacious| Declaration {
        head,
        settings: body.settings.clone(),
        roles: family::roles(body.members.iter().map(|member| &recipes[*member])),
        is_spacious,
        bands: Vec::new(),
    };
    // What is said of every job is said of the file.
    let about_all = profiles.first().map(|(_, common)| common).or(bodies.first());
    let mut parts: Vec<String> = about_all.map(|body| printer.paragraphs(&body.settings, false)).unwrap_or_default();
    parts.push(declarations.lines_of(|_| true));

    let head = |kind: &str, name: &str, body: &Body| {
        let parents: Vec<_> = body.parents.iter().map(|parent| profiles[*parent].0.as_str()).collect();
        format!("{kind} {name}{}{}", if parents.is_empty() { "" } else { " : " }, parents.join(", "))
    };
    for (name, body) in profiles {
        parts.push(printer.declaration(declaration(head("profile", name, body), body, body.parents.is_empty())));
    }
    let mut after_row = false;
    for (recipe, body) in recipes.iter().zip(bodies) {
        let name = match recipe.sweep.is_empty() {
            true => spell::name(&recipe.label).into_owned(),
            false => format!("\"{}{}\"", spell::escaped(&recipe.label), recipe.sweep.suffix()),
        };
        let about = printer.paragraphs(&body.settings, false);
        let text = printer.declaration(declaration(head("recipe", &name, body), body, profiles.is_empty()));
        let loops: Vec<String> = recipe.sweep.loops().collect();
        let text = described(&about, loops.iter().rev().fold(text, |text, head| format!("{head} {{\n{text}\n}}")));
        // Recipes of one line each read as a table.
        let is_row = !text.contains('\n');
        match parts.last_mut().filter(|_| is_row && after_row) {
            Some(table) => table.extend(["\n", &text]),
            None => parts.push(text),
        }
        after_row = is_row;
    }
    parts.join("\n\n")
}

/// A profile, a recipe or a band.
pub(super) struct Declaration {
    pub(super) head: String,
    pub(super) settings: Vec<Setting>,
    /// Those of the jobs that it applies to.
    pub(super) roles: Vec<RoleKind>,
    /// Each typed setting gets a line.
    pub(super) is_spacious: bool,
    pub(super) bands: Vec<Declaration>,
}

/// The paragraphs of `opening` that are not empty, and then the declarations.
pub(super) fn file(opening: &[String], declarations: Vec<Declaration>) -> String {
    let mut printer = Printer { variant_head: "when eval".into(), said: HashSet::default() };
    let mut parts: Vec<String> = opening.iter().filter(|part| !part.is_empty()).cloned().collect();
    parts.extend(declarations.into_iter().map(|declaration| printer.declaration(declaration)));
    parts.join("\n\n")
}

fn described(paragraphs: &[String], text: String) -> String {
    if paragraphs.is_empty() { text } else { format!("{}\n{text}", paragraphs.join("\n#\n")) }
}

struct Printer {
    /// What the settings that are `in_variant` stand under.
    variant_head: String,
    /// Each comment that was written, with the key that it is about if it ends a line.
    said: HashSet<(String, Vec<Text>)>,
}

/// A statement with its comments.
struct Line {
    text: String,
    /// The settings in it, or `None` if it cannot share a line.
    settings: Option<usize>,
}

impl Printer {
    fn is_new(&mut self, comment: &str, about: &[Text]) -> bool {
        self.said.insert((comment.into(), about.into()))
    }

    fn paragraphs(&mut self, settings: &[Setting], in_variant: bool) -> Vec<String> {
        let paragraphs = settings.iter().filter_map(|setting| match &setting.action {
            Action::Describe(text) if setting.key.in_variant == in_variant && self.is_new(text, &[]) => {
                Some(text.clone())
            }
            _ => None,
        });
        paragraphs.collect()
    }

    fn declaration(&mut self, declaration: Declaration) -> String {
        let Declaration { head, settings, roles, is_spacious, bands } = declaration;
        let settings = merge_roles(settings, &roles, |setting| setting.bond != Bond::Speculation);
        let about = self.paragraphs(&settings, false);
        let (variant, own): (Vec<Setting>, Vec<Setting>) =
            settings.into_iter().partition(|setting| setting.key.in_variant);
        let mut lines = self.body(&own, is_spacious);
        if !variant.is_empty() {
            let about = self.paragraphs(&variant, true);
            let inside = self.body(&variant, false);
            let text = described(&about, block(&self.variant_head, inside, false).text);
            lines.push(Line { text, settings: None });
        }
        if !bands.is_empty() {
            let bands: Vec<String> = bands.into_iter().map(|band| self.declaration(band)).collect();
            let gap = if lines.is_empty() { "" } else { "\n" };
            lines.push(Line { text: format!("{gap}{}", bands.join("\n")), settings: None });
        }
        described(&about, block(&head, lines, is_spacious).text)
    }

    fn body(&mut self, settings: &[Setting], is_spacious: bool) -> Vec<Line> {
        let mut lines = Vec::new();
        for setting in settings.iter().filter(|setting| setting.action == Action::Unset) {
            lines.push(self.line(format!("unset {}", setting.key.dotted()), setting));
        }
        let is_field = |setting: &&Setting| setting.key.path.first().is_some_and(|first| first == "srt");
        for role in [None].into_iter().chain(RoleKind::ALL.map(Some)) {
            let own: Vec<&Setting> =
                settings.iter().filter(|setting| setting.key.role == role && !is_field(setting)).collect();
            let mut inside = self.scope(&own, is_spacious && role.is_none());
            let Some(role) = role else {
                lines.append(&mut inside);
                continue;
            };
            inside.extend(self.remarks(own.into_iter()));
            lines.extend((!inside.is_empty()).then(|| section(role.name(), inside)));
        }
        let fields = settings.iter().filter(is_field).filter(|setting| setting.value().is_some());
        lines.extend(self.tree(fields.collect(), 0));
        for setting in settings {
            if let Action::Allow(rule) = &setting.action {
                lines.push(Line { text: format!("allow {rule}, \"imported\""), settings: None });
            }
        }
        lines.extend(self.remarks(settings.iter().filter(|setting| setting.key.role.is_none())));
        lines
    }

    /// The typed settings, variables and flags of all roles or of one.
    fn scope(&mut self, settings: &[&Setting], is_spacious: bool) -> Vec<Line> {
        let under = |first: &'static str| {
            settings.iter().copied().filter(move |setting| setting.value().is_some() && setting.key.path[0] == first)
        };
        let mut lines: Vec<Line> = Vec::new();
        for group in TYPED {
            let start = lines.len();
            for setting in group.iter().flat_map(|name| under(name)) {
                let line = self.assignment(setting, 0);
                let may_join = !is_spacious && lines.len() > start && line.settings.is_some();
                match lines.last_mut() {
                    Some(Line { text, settings: Some(count) }) if may_join && text.len() + line.text.len() < 100 => {
                        text.extend(["; ", &line.text]);
                        *count += 1;
                    }
                    _ => lines.push(line),
                }
            }
        }
        lines.extend(self.tree(["inferencex", "env", "flags", "client"].into_iter().flat_map(under).collect(), 0));
        lines
    }

    fn remarks<'s>(&mut self, settings: impl Iterator<Item = &'s Setting>) -> Vec<Line> {
        let remark = |setting: &Setting| match &setting.action {
            Action::Remark(text) if self.is_new(text, setting.key.role.map(|role| role.name().into()).as_slice()) => {
                Some(Line { settings: None, ..self.line(text.clone(), setting) })
            }
            _ => None,
        };
        settings.filter_map(remark).collect()
    }

    /// Groups settings by their key at `depth`.
    fn tree(&mut self, settings: Vec<&Setting>, depth: usize) -> Vec<Line> {
        let mut branches: IndexMap<(&Text, bool), Vec<&Setting>, RandomState> = IndexMap::default();
        for setting in settings {
            branches.entry((&setting.key.path[depth], setting.key.path.len() == depth + 1)).or_default().push(setting);
        }
        let branch = |((key, _), settings): ((&Text, bool), Vec<&Setting>)| match settings.as_slice() {
            [first, ..] if settings.len() == 1 || first.key.path.len() == depth + 1 => self.assignment(first, depth),
            _ => section(&spell::key(key), self.tree(settings, depth + 1)),
        };
        branches.into_iter().map(branch).collect()
    }

    fn assignment(&mut self, setting: &Setting, depth: usize) -> Line {
        let path: Vec<_> = setting.key.path[depth..].iter().map(|key| spell::key(key)).collect();
        self.line(format!("{} = {}", path.join("."), setting.value().unwrap_or_default()), setting)
    }

    fn line(&mut self, statement: String, setting: &Setting) -> Line {
        let (mut above, mut after) = (String::new(), None);
        let mut has_heading = false;
        for comment in &setting.comments {
            if comment.is_heading() {
                // The keys that a heading stood over may have been regrouped. It stays only where it is still true.
                let names = |role: RoleKind| comment.text.to_lowercase().contains(role.name()) && role != RoleKind::Agg;
                let misleads = RoleKind::ALL.into_iter().any(|role| names(role) && setting.key.role != Some(role));
                let is_of_variables =
                    comment.text.contains("variables") && setting.key.path.first().is_none_or(|key| key != "env");
                if misleads || is_of_variables || std::mem::replace(&mut has_heading, true) {
                    continue;
                }
            }
            // Each role may have had its own wording, of which one says all that the other does.
            let says_more = |other: &Comment| {
                other
                    .text
                    .strip_prefix(&comment.text)
                    .is_some_and(|more| more.starts_with(" (") || more.starts_with(", "))
            };
            if setting.comments.iter().any(says_more) {
                continue;
            }
            let about = if comment.ends_line { setting.key.path.as_slice() } else { &[] };
            if !self.is_new(&comment.text, about) {
                continue;
            }
            match after {
                None if comment.ends_line && !comment.text.contains('\n') => {
                    after = Some(format!("  {}", comment.text))
                }
                _ => above.extend([&comment.text, "\n"]),
            }
        }
        let settings = (above.is_empty() && after.is_none()).then_some(1);
        Line { text: format!("{above}{statement}{}", after.unwrap_or_default()), settings }
    }
}

/// A key with what is below it. One statement joins the key with a dot.
fn section(key: &str, mut lines: Vec<Line>) -> Line {
    match lines.as_slice() {
        [Line { text, settings }] if !text.starts_with('#') && (*settings == Some(1) || is_one_block(text)) => {
            Line { text: format!("{key}.{text}"), ..lines.remove(0) }
        }
        _ => block(key, lines, false),
    }
}

fn is_one_block(text: &str) -> bool {
    text.split_once(' ').is_some_and(|(key, rest)| rest.starts_with('{') && !key.contains(['"', '\'']))
}

fn block(head: &str, lines: Vec<Line>, is_spacious: bool) -> Line {
    let settings = lines.iter().map(|line| line.settings).sum::<Option<usize>>();
    let width = head.len() + lines.iter().map(|line| line.text.len() + 2).sum::<usize>();
    if let Some(count) = settings.filter(|count| *count <= MOST_IN_A_ROW && width < 108 && !is_spacious) {
        let row: Vec<String> = lines.into_iter().map(|line| line.text).collect();
        return Line { text: format!("{head} {{ {} }}", row.join("; ")), settings: Some(count.max(2)) };
    }
    let mut text = format!("{head} {{");
    let mut after_block = false;
    for line in lines {
        let is_block = line.text.ends_with("\n}");
        text.extend([if is_spacious && (is_block || after_block) { "\n\n" } else { "\n" }, &line.text]);
        after_block = is_block;
    }
    Line { text: text + "\n}", settings: None }
}
