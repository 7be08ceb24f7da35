//! Reads one YAML document into nodes.

use anyhow::{Result, bail};
use saphyr_parser::{Event, Marker, Parser, ScalarStyle};

use super::node::{Node, NodeKind};

const DEEPEST: usize = 200;

pub fn parse(text: &str) -> Result<Option<Node>> {
    // The parser counts characters.
    let offsets: Vec<usize> = text.char_indices().map(|(offset, _)| offset).collect();
    let offset = |marker: Marker| offsets.get(marker.index()).copied().unwrap_or(text.len());

    let mut open: Vec<Node> = Vec::new();
    let mut documents = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event?;
        let start = offset(span.start);
        let end = offset(span.end);
        let node = match event {
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                if open.len() == DEEPEST {
                    bail!("it nests more than {DEEPEST} levels deep");
                }
                let (kind, bracket) = match event {
                    Event::MappingStart(..) => (NodeKind::Map, '{'),
                    _ => (NodeKind::List, '['),
                };
                open.push(Node {
                    bracketed: text[start..].starts_with(bracket),
                    ..Node::new(kind, start..start)
                });
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => match open.pop() {
                Some(node) => close(node, after_bracket(text, start)),
                None => continue,
            },
            Event::Scalar(value, ScalarStyle::Plain, ..)
                if ["", "~", "null", "Null", "NULL"].contains(&&*value) =>
            {
                // A value that was left out borrows the place of its neighbour.
                let written = text.get(start..end) == Some(&value);
                Node::new(NodeKind::Null, start..if written { end } else { start })
            }
            Event::Scalar(value, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted, ..) => {
                let end =
                    quoted_length(&text.as_bytes()[start..]).map_or(end, |length| start + length);
                Node::new(NodeKind::Scalar(value.into_owned()), start..end)
            }
            Event::Scalar(value, ..) => Node::new(NodeKind::Scalar(value.into_owned()), start..end),
            Event::Alias(anchor) => Node::new(NodeKind::Scalar(format!("*{anchor}")), start..end),
            _ => continue,
        };
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => documents.push(node),
        }
    }
    if documents.len() > 1 {
        bail!("it holds more than one YAML document");
    }
    Ok(documents
        .pop()
        .filter(|root| root.kind != NodeKind::Null || !root.span.is_empty()))
}

/// Finds where a container ends, and pairs a map's keys with their values.
fn close(mut node: Node, after_bracket: usize) -> Node {
    node.span.end = match node.children.last() {
        Some(last) if !node.bracketed => last.span.end,
        _ => after_bracket,
    };
    if node.kind == NodeKind::Map {
        let mut children = std::mem::take(&mut node.children).into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            let name = key.text().unwrap_or_default().to_owned();
            node.children.push(Node {
                key: Some((name, key.span.start)),
                ..value
            });
        }
    }
    node
}

/// The parser's own span for a quoted scalar takes in the comment after it.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let quote = *text.first()?;
    let mut at = 1;
    loop {
        match (quote, *text.get(at)?, text.get(at + 1)) {
            (b'"', b'\\', _) | (b'\'', b'\'', Some(b'\'')) => at += 2,
            (_, byte, _) if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// After a trailing comma, the parser puts a container's end at that comma.
fn after_bracket(text: &str, end: usize) -> usize {
    let mut rest = text[end..].trim_start_matches(',').trim_start();
    while rest.starts_with('#') {
        rest = rest
            .split_once('\n')
            .map_or("", |(_, below)| below.trim_start());
    }
    text.ceil_char_boundary(text.len() - rest.len() + 1)
}
