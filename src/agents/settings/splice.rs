//! Edits text in place: adds an entry to YAML, and takes one out of YAML or JSON.
//!
//! An entry is given as a map or a list that holds only that entry.

use serde_json::Value;

use super::node::{Node, NodeKind};

/// Adds to YAML's top-level map, which may not have been written yet.
pub fn insert_at_top(text: &str, root: &Node, entry: &Value) -> String {
    if root.bracketed {
        return insert_after_bracket(text, root, entry);
    }
    let indent = root
        .children
        .first()
        .map_or("", |first| indent_at(text, first.start()));
    let end = match text.rfind("\n...") {
        Some(end_marker) if end_marker + 1 >= root.span.end => end_marker + 1,
        _ => text.len(),
    };
    insert_lines(text, end, entry, indent)
}

/// Adds to `node`, a YAML container or a null inside `parent`.
pub fn insert(text: &str, parent: &Node, node: &Node, entry: &Value) -> String {
    if parent.bracketed && node.kind == NodeKind::Null {
        return replace(text, node.span.start, node.span.end, &entry.to_string());
    }
    if node.bracketed
        && (parent.bracketed || !node.children.is_empty() || text[node.span.clone()].contains('\n'))
    {
        return insert_after_bracket(text, node, entry);
    }
    let below_key = next_line(text, node.start());
    // The first place is the only one that no block scalar or comment can blur.
    if let Some(first) = node.children.first() {
        let first_line = text[below_key..]
            .lines()
            .find(|line| !is_blank_or_comment(line));
        return insert_lines(
            text,
            below_key,
            entry,
            first_line.map_or(indent_at(text, first.start()), indentation),
        );
    }
    let indent = [indent_at(text, node.start()), indent_step(text)].concat();
    if node.span.is_empty() {
        return insert_lines(text, below_key, entry, &indent);
    }
    // The new lines take the place of a `{}`, `[]` or `null`.
    let added = insert_lines(text, next_line(text, node.span.start), entry, &indent);
    [
        text[..node.span.start].trim_end_matches(' '),
        &added[node.span.end..],
    ]
    .concat()
}

/// Adds the entry as one line of JSON, which is YAML too.
pub fn insert_after_bracket(text: &str, node: &Node, entry: &Value) -> String {
    let json = entry.to_string();
    let at = node.span.start + 1;
    let comma = if node.children.is_empty() { "" } else { "," };
    replace(text, at, at, &[&json[1..json.len() - 1], comma].concat())
}

/// Takes out one child of `parent`. Undo files hold a hash of the result, so it must never change.
pub fn cut(text: &str, parent: &Node, index: usize) -> String {
    let node = &parent.children[index];
    if !parent.bracketed {
        let start = line_start(text, node.start());
        let end = next_line(text, node.span.end.saturating_sub(1));
        let lines = text[start..end].split_inclusive('\n');
        let comments: String = lines
            .filter(|line| line.trim_start().starts_with('#'))
            .collect();
        return replace(text, start, end, &comments);
    }
    let mut start = text[..node.start()].trim_end().len();
    if let Some(comma) = comma_after(text, node) {
        // The line break that ends a comment has to stay if more follows on this line.
        if text[start..node.start()].contains('\n') && !text[comma + 1..].starts_with(['\r', '\n'])
        {
            start = node.start();
        }
        return replace(
            text,
            start,
            comma + 1,
            text[node.span.end..comma].trim_start(),
        );
    }
    let cut = replace(text, start, node.span.end, "");
    match parent.children[..index]
        .last()
        .and_then(|previous| comma_after(text, previous))
    {
        Some(comma) => replace(&cut, comma, comma + 1, ""),
        None => cut,
    }
}

/// The comma that is the next thing after `node`, apart from comments.
fn comma_after(text: &str, node: &Node) -> Option<usize> {
    let mut rest = text[node.span.end..].trim_start();
    while rest.starts_with(['#', '/']) {
        let end = if rest.starts_with("/*") { "*/" } else { "\n" };
        rest = rest.split_once(end)?.1.trim_start();
    }
    rest.starts_with(',').then(|| text.len() - rest.len())
}

/// Adds the entry as whole lines, with the file's own indentation and line ends.
fn insert_lines(text: &str, at: usize, entry: &Value, indent: &str) -> String {
    let mut lines = yaml(entry, indent, indent_step(text));
    if at > 0 && !text[..at].ends_with('\n') {
        lines.insert(0, '\n');
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    replace(text, at, at, &lines.replace('\n', newline))
}

fn yaml(value: &Value, indent: &str, step: &str) -> String {
    let item = |item| {
        format!(
            "{indent}- {}",
            yaml(item, &format!("{indent}  "), step).trim_start()
        )
    };
    let member = |(key, value): (&String, &Value)| match value {
        Value::Object(_) | Value::Array(_) => {
            format!(
                "{indent}{key}:\n{}",
                yaml(value, &[indent, step].concat(), step)
            )
        }
        scalar => format!("{indent}{key}: {scalar}\n"),
    };
    match value {
        Value::Object(members) => members.iter().map(member).collect(),
        Value::Array(items) => items.iter().map(item).collect(),
        scalar => format!("{scalar}\n"),
    }
}

fn replace(text: &str, start: usize, end: usize, with: &str) -> String {
    [&text[..start], with, &text[end..]].concat()
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

fn next_line(text: &str, at: usize) -> usize {
    let newline = text.bytes().skip(at).position(|byte| byte == b'\n');
    newline.map_or(text.len(), |distance| at + distance + 1)
}

/// One level of the file's indentation.
fn indent_step(text: &str) -> &str {
    let mut indents = text
        .lines()
        .filter(|line| !is_blank_or_comment(line))
        .map(indentation);
    indents.find(|indent| !indent.is_empty()).unwrap_or("  ")
}

fn indent_at(text: &str, at: usize) -> &str {
    indentation(&text[line_start(text, at)..])
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn is_blank_or_comment(line: &str) -> bool {
    line.trim_start()
        .chars()
        .next()
        .is_none_or(|first| first == '#')
}
