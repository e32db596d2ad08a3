//! Builds the tree from the parser's events, with aliases and merge keys expanded.

use foldhash::HashMap;
use granit_parser::{Event, Parser, ScalarStyle, StructureStyle, Tag};

use super::dialect::{Dialect, Spaced};
use super::error::{self, fault};
use super::{Document, Duplicate, scalar};
use crate::base::diagnostic::Diagnostic;
use crate::base::limits;
use crate::base::source::{SourceFile, Span};
use crate::base::value::{Entry, Map, Node, Value};

/// Reads one document. The error is the first thing that PyYAML would refuse, or a limit.
pub(crate) fn read(file: &SourceFile) -> Result<Document, Diagnostic> {
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
        bom_inside_document_as_content: true,
        emit_anchor_events: true,
        max_buffered_comment_events: limits::YAML_NODES.max,
    };
    let mut spaced = Spaced::new(&file.text);
    let mut events = 0;
    loop {
        let mut reader = Reader::new(file)?;
        let mut refusal = None;
        for event in Parser::new_from_str_with_options(&spaced.text, options.clone()) {
            events += 1;
            match event {
                Ok((event, span)) => {
                    let range = span.byte_range().unwrap_or(0..0);
                    reader.event(event, Span::new(file.id, spaced.in_file(range.start)..spaced.in_file(range.end)))?;
                }
                Err(error) => {
                    refusal = Some(error);
                    break;
                }
            }
        }
        let Some(error) = refusal else { return reader.finish() };
        let at = error.marker().byte_offset().unwrap_or_default();
        // Each mend reads the file again, and all the readings together may take as long as one of the largest file.
        if events > limits::YAML_NODES.max || !spaced.mend(error.kind(), at) {
            // A tab that the parser let through may be what put the later lines out of place.
            reader.dialect.check_tabs(reader.last.start as usize)?;
            return Err(error::explain(file, &error, spaced.in_file(at), reader.last));
        }
    }
}

struct Reader<'a> {
    file: &'a SourceFile,
    dialect: Dialect<'a>,
    document: Document,
    open: Vec<Collection>,
    anchors: HashMap<usize, Anchored>,
    /// The document so far, with its aliases expanded.
    expanded: Size,
    /// What is kept beside the tree: comments, anchors, and the copies that an alias or a report may want.
    kept: Size,
    /// The latest scalar, alias or bracket.
    last: Span,
    started: bool,
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

impl Size {
    const NODE: Size = Size { nodes: 1, bytes: 0 };
    /// Its name is kept in three tables.
    const ANCHOR: Size = Size { nodes: 3, bytes: 0 };

    fn grow(&mut self, by: Size, span: Span) -> Result<(), Diagnostic> {
        self.nodes += by.nodes;
        self.bytes += by.bytes;
        limits::YAML_NODES.check(self.nodes, span)?;
        limits::YAML_TEXT.check(self.bytes, span)
    }

    fn since(self, before: Size) -> Size {
        Size { nodes: self.nodes - before.nodes, bytes: self.bytes - before.bytes }
    }
}

struct Anchored {
    node: Node,
    size: Size,
    depth: usize,
}

struct Collection {
    content: Content,
    start: Span,
    flow: bool,
    anchor: usize,
    size_before: Size,
}

enum Content {
    List(Vec<Node>),
    Map { map: Map, key: Option<PendingKey>, merged: Vec<Map> },
}

enum PendingKey {
    Name(Node),
    Merge(Span),
}

impl<'a> Reader<'a> {
    fn new(file: &'a SourceFile) -> Result<Self, Diagnostic> {
        let start = Span::new(file.id, 0..0);
        Ok(Self {
            file,
            dialect: Dialect::new(file)?,
            document: Document { root: Node::derived(Value::Null, start), ..Document::default() },
            open: Vec::new(),
            anchors: HashMap::default(),
            expanded: Size::default(),
            kept: Size::default(),
            last: start,
            started: false,
        })
    }

    fn finish(mut self) -> Result<Document, Diagnostic> {
        self.dialect.check_tabs(self.file.text.len())?;
        self.document.comments.sort();
        Ok(self.document)
    }

    fn event(&mut self, event: Event, span: Span) -> Result<(), Diagnostic> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.scalar(&value, style, anchor_id, tag.as_deref(), span)
            }
            Event::MappingStart { style, anchor_id, tag, .. } => {
                scalar::check_collection_tag(tag.as_deref(), &["map", "set"], span)?;
                self.start(Content::Map { map: Map::default(), key: None, merged: Vec::new() }, style, anchor_id, span)
            }
            Event::SequenceStart { style, anchor_id, tag, .. } => {
                scalar::check_collection_tag(tag.as_deref(), &["seq", "omap", "pairs"], span)?;
                self.start(Content::List(Vec::new()), style, anchor_id, self.list_start(span))
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.end(span),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span),
            Event::Anchor { .. } => {
                self.kept.grow(Size::ANCHOR, span)?;
                self.document.anchors.push(span);
                self.dialect.anchor(span)
            }
            Event::Comment { .. } => {
                self.dialect.free_text(span);
                self.document.comments.push(span);
                self.kept.grow(Size::NODE, span).map_err(|_| error::too_many_comments(span))
            }
            Event::DocumentStart { .. } if std::mem::replace(&mut self.started, true) => {
                Err(fault(span, "a second YAML document starts here, but a file may hold only one")
                    .help("put each document in a file of its own, or remove the `---` line"))
            }
            _ => Ok(()),
        }
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        anchor: usize,
        tag: Option<&Tag>,
        mut span: Span,
    ) -> Result<(), Diagnostic> {
        let size = Size { nodes: 1, bytes: text.len() };
        self.expanded.grow(size, span)?;
        let plain = matches!(style, ScalarStyle::Plain { .. });
        let absent = matches!(style, ScalarStyle::Plain { implicit: true, .. });
        let text = if absent { "" } else { text };
        if matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }) {
            span = self.block_scalar(span);
            self.dialect.block_header(span)?;
        } else if !plain {
            self.dialect.free_text(span);
        } else if self.open.last().is_some_and(|parent| parent.flow) {
            self.dialect.flow_scalar(text, span)?;
            if text.is_empty() && tag.is_some() {
                self.dialect.bare_tag(self.last)?;
            }
        }

        let mut is_key = false;
        if let Some(Collection { content: Content::Map { key, .. }, flow, .. }) = self.open.last_mut() {
            match key {
                Some(PendingKey::Name(Node { span: key_span, .. }) | PendingKey::Merge(key_span)) if absent => {
                    let colon = self.file.text[key_span.end as usize..].starts_with(':');
                    self.last.end = self.last.end.max(key_span.end + u32::from(colon));
                    span = *key_span;
                }
                Some(_) => {}
                None if plain && tag.is_none() && text == "<<" => {
                    *key = Some(PendingKey::Merge(span));
                    self.last = span;
                    return Ok(());
                }
                None if absent && anchor == 0 && tag.is_none() => self.dialect.absent_key(span)?,
                None => {
                    if *flow {
                        self.dialect.flow_key(span)?;
                    }
                    is_key = true;
                }
            }
        }
        if !absent {
            self.last = span;
        }
        let value = if is_key && text == "=" { text.into() } else { scalar::resolve(text, plain, tag, span)? };
        let node = Node { indirect: absent || tag.is_some(), ..Node::new(value, span) };
        self.finish_node(node, anchor, size)
    }

    /// The parser starts a list that is not indented below its key after the first `-`.
    fn list_start(&self, span: Span) -> Span {
        let before = self.file.text.get(..span.start as usize).unwrap_or_default().trim_end_matches(' ');
        let is_value = matches!(self.open.last(), Some(Collection { content: Content::Map { .. }, .. }));
        match before.strip_suffix('-') {
            Some(rest) if is_value && rest.trim_end_matches(' ').ends_with(['\n', '\r']) => {
                Span { start: rest.len() as u32, ..span }
            }
            _ => span,
        }
    }

    /// The span from the `|` or `>` to the last character of the text.
    fn block_scalar(&mut self, content: Span) -> Span {
        let text = &self.file.text;
        let mut start = self.last.end as usize;
        for line in text.get(start..content.end as usize).unwrap_or_default().split_inclusive('\n') {
            match line.find(['|', '>', '#']) {
                Some(at) if !line[at..].starts_with('#') => {
                    start += at;
                    break;
                }
                _ => start += line.len(),
            }
        }
        let whole = text.get(start..content.end as usize).unwrap_or_default();
        self.dialect.free_text(Span::new(content.file, start + whole.find('\n').unwrap_or(0)..start + whole.len()));
        Span::new(content.file, start..start + whole.trim_end().len())
    }

    fn start(&mut self, content: Content, style: StructureStyle, anchor: usize, span: Span) -> Result<(), Diagnostic> {
        limits::NESTING.check(self.open.len() + 1, span)?;
        let size_before = self.expanded;
        self.expanded.grow(Size::NODE, span)?;
        let flow = style == StructureStyle::Flow;
        if flow {
            self.last = span;
        }
        self.open.push(Collection { content, start: span, flow, anchor, size_before });
        Ok(())
    }

    fn end(&mut self, span: Span) -> Result<(), Diagnostic> {
        let Some(collection) = self.open.pop() else { return Ok(()) };
        if collection.flow && self.file.text.get(span.range()).is_some_and(|text| text.starts_with([']', '}'])) {
            self.last = Span { end: span.start + 1, ..span };
        }
        let value = match collection.content {
            Content::List(items) => Value::List(items),
            Content::Map { map, merged, .. } if merged.is_empty() => Value::Map(map),
            Content::Map { map, merged, .. } => Value::Map(merged.into_iter().flatten().chain(map).collect()),
        };
        let node = Node::new(value, collection.start.to(self.last));
        self.finish_node(node, collection.anchor, self.expanded.since(collection.size_before))
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Diagnostic> {
        let Some(anchored) = self.anchors.get(&anchor) else {
            return Err(fault(span, "this alias lies inside the value that it stands for, which then never ends"));
        };
        limits::NESTING.check(self.open.len() + anchored.depth, span)?;
        self.expanded.grow(anchored.size, span)?;
        self.last = span;
        self.finish_node(anchored.node.clone(), 0, anchored.size)
    }

    /// Gives a complete node to its parent.
    fn finish_node(&mut self, node: Node, anchor: usize, size: Size) -> Result<(), Diagnostic> {
        if anchor != 0 {
            self.kept.grow(size, node.span)?;
            let mut node = node.clone();
            node.mark_indirect();
            self.anchors.insert(anchor, Anchored { depth: node.depth(), node, size });
        }
        match self.open.last_mut().map(|parent| &mut parent.content) {
            None => self.document.root = node,
            Some(Content::List(items)) => items.push(node),
            Some(Content::Map { map, key, merged }) => match key.take() {
                None if matches!(node.value, Value::List(_) | Value::Map(_)) => return Err(error::nested_key(&node)),
                None => *key = Some(PendingKey::Name(node)),
                Some(PendingKey::Merge(_)) => merged.append(&mut maps_to_merge(node)?),
                Some(PendingKey::Name(name)) => {
                    let key_span = name.span;
                    let key = match name.value {
                        Value::Str(text) => text,
                        _ => {
                            self.document.non_text_keys.push(name);
                            self.file.text.get(key_span.range()).unwrap_or_default().into()
                        }
                    };
                    if let Some(lost) = map.insert(Entry { key, key_span, node }) {
                        self.kept.grow(size, key_span)?;
                        let kept = map.entry(&lost.key).cloned();
                        self.document.duplicates.extend(kept.map(|kept| Duplicate { lost, kept }));
                    }
                }
            },
        }
        Ok(())
    }
}

/// The maps that a `<<` key names, with the one that wins last.
fn maps_to_merge(node: Node) -> Result<Vec<Map>, Diagnostic> {
    let into_map = |node: Node| match node.value {
        Value::Map(map) => Ok(map),
        other => Err(fault(node.span, format!("`<<` merges maps, but this is {}", other.kind()))),
    };
    match node.value {
        Value::List(items) => items.into_iter().rev().map(into_map).collect(),
        _ => Ok(vec![into_map(node)?]),
    }
}
