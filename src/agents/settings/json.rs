//! Reads JSON, with comments, into nodes, and adds a hook to it.

use anyhow::Result;
use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::node::{Node, NodeKind};

pub fn parse(text: &str) -> Result<Option<Node>> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: false,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let parsed = parse_to_ast(text, &CollectOptions::default(), &options)?;
    Ok(parsed.value.map(|value| node(&value, text)))
}

/// Adds `hook` to the list for `event`, laid out like the rest of the file.
pub fn insert(text: &str, event: &str, hook: &serde_json::Value) -> Result<String> {
    let root = CstRootNode::parse(text, &ParseOptions::default())?;
    let hooks = member(&root.object_value_or_set(), "hooks").object_value_or_set();
    member(&hooks, event)
        .array_value_or_set()
        .append(input(hook));
    Ok(root.to_string())
}

/// Finds or adds a member. Of a repeated key the last counts, where the crate would take the first.
fn member(object: &CstObject, key: &str) -> CstObjectProp {
    let found = object
        .properties()
        .into_iter()
        .rfind(|member| member.decoded_name().as_deref() == Some(key));
    found.unwrap_or_else(|| object.append(key, CstInputValue::Null))
}

fn input(value: &serde_json::Value) -> CstInputValue {
    use serde_json::Value::{Array, Object};
    match value {
        Object(members) => CstInputValue::Object(
            members
                .iter()
                .map(|(key, it)| (key.clone(), input(it)))
                .collect(),
        ),
        Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        // The crate writes a number's text as it is, which suits every scalar.
        scalar => CstInputValue::Number(scalar.to_string()),
    }
}

fn node(value: &Value, text: &str) -> Node {
    let span = value.start()..value.end();
    let member = |property: &ObjectProp| Node {
        key: Some((property.name.as_str().to_owned(), property.start())),
        ..node(&property.value, text)
    };
    let (kind, children) = match value {
        Value::Object(object) => (
            NodeKind::Map,
            object.properties.iter().map(member).collect(),
        ),
        Value::Array(array) => (
            NodeKind::List,
            array.elements.iter().map(|item| node(item, text)).collect(),
        ),
        Value::NullKeyword(_) => (NodeKind::Null, Vec::new()),
        Value::StringLit(string) => (NodeKind::Scalar(string.value.to_string()), Vec::new()),
        _ => (NodeKind::Scalar(text[span.clone()].to_owned()), Vec::new()),
    };
    Node {
        bracketed: matches!(kind, NodeKind::Map | NodeKind::List),
        children,
        ..Node::new(kind, span)
    }
}
