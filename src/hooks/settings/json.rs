//! Reads JSON, with comments, into nodes.

use anyhow::Result;
use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::node::{Kind, Node};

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

fn node(value: &Value, text: &str) -> Node {
    let span = value.start()..value.end();
    let member = |property: &ObjectProp| Node {
        key: Some((property.name.as_str().to_owned(), property.start())),
        ..node(&property.value, text)
    };
    let (kind, children) = match value {
        Value::Object(object) => (Kind::Map, object.properties.iter().map(member).collect()),
        Value::Array(array) => (Kind::List, array.elements.iter().map(|item| node(item, text)).collect()),
        Value::NullKeyword(_) => (Kind::Null, Vec::new()),
        Value::StringLit(string) => (Kind::Scalar(string.value.to_string()), Vec::new()),
        _ => (Kind::Scalar(text[span.clone()].to_owned()), Vec::new()),
    };
    Node { bracketed: matches!(kind, Kind::Map | Kind::List), children, ..Node::new(kind, span) }
}
