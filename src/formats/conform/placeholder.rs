//! What Debezium sends in place of a large value that did not change, in the form that it has for
//! each type.

use crate::formats::value::Value;

pub const TEXT: &str = crate::model::load::rules::DEBEZIUM_PLACEHOLDER;
pub const BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
/// In an array of UUIDs: the name-based UUID of the text.
const UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
/// No form of it is longer, so a longer document need not be parsed.
const MAX_DOCUMENT_BYTES: usize = 400;

pub fn is_placeholder(value: &Value) -> bool {
    match value {
        Value::Text(text) if text.starts_with(['[', '{']) => is_placeholder(&Value::Document(text)),
        Value::Text(text) => [TEXT, BASE64].contains(&text.as_ref()),
        Value::Bytes(bytes) => bytes.as_ref() == TEXT.as_bytes(),
        Value::Document(json) => {
            json.len() <= MAX_DOCUMENT_BYTES
                && serde_json::from_str(json).is_ok_and(|json| is_in_json(&json))
        }
        Value::List(items) if items.len() > TEXT.len() => false,
        Value::Members(members) if members.len() > 1 => false,
        Value::List(_) | Value::Members(_) => value
            .to_text()
            .is_some_and(|json| is_placeholder(&Value::Document(&json))),
        _ => false,
    }
}

fn is_in_json(json: &serde_json::Value) -> bool {
    use serde_json::Value as Json;
    match json {
        Json::String(text) => [TEXT, BASE64].contains(&text.as_str()),
        Json::Array(items) if let [only] = items.as_slice() => is_in_json(only) || only == UUID,
        // An array of numbers has the text's bytes.
        Json::Array(items) => items
            .iter()
            .map(Json::as_u64)
            .eq(TEXT.bytes().map(|byte| Some(byte.into()))),
        Json::Object(members) => members.len() == 1 && members.get(TEXT).is_some_and(is_in_json),
        _ => false,
    }
}
