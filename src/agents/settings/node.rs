//! A parsed settings file that remembers where each value stands, whatever its syntax.

use std::ops::Range;

use serde_json::Value;

pub struct Node {
    pub kind: NodeKind,
    /// Written between brackets, as all JSON is, not by indentation.
    pub bracketed: bool,
    pub span: Range<usize>,
    /// The key that this is the value of, and where that key starts.
    pub key: Option<(String, usize)>,
    pub children: Vec<Node>,
}

#[derive(PartialEq)]
pub enum NodeKind {
    Map,
    List,
    Null,
    Scalar(String),
}

impl Node {
    pub fn new(kind: NodeKind, span: Range<usize>) -> Self {
        Self {
            kind,
            bracketed: false,
            span,
            key: None,
            children: Vec::new(),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.key.as_ref().map(|(name, _)| name.as_str())
    }

    /// Of a repeated key the last counts, as it does for the agents.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.children
            .iter()
            .rfind(|child| child.name() == Some(key))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// Where the entry starts, key included.
    pub fn start(&self) -> usize {
        self.key
            .as_ref()
            .map_or(self.span.start, |(_, start)| *start)
    }

    /// What the node says, without the nodes that `skip` names and without empty containers.
    pub fn meaning(&self, skip: fn(&Node) -> bool) -> Option<Value> {
        if skip(self) {
            return None;
        }
        if let Some(text) = self.text() {
            return Some(text.into());
        }
        let entry =
            |child: &Node| Some(Value::from(vec![child.name().into(), child.meaning(skip)?]));
        let entries: Vec<Value> = self.children.iter().filter_map(entry).collect();
        (!entries.is_empty()).then(|| entries.into())
    }
}
