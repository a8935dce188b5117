//! Values as JSON. Numbers keep every digit, since they never pass through a float.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::Value;

/// The JSON text and, if a warehouse could not store it faithfully, the first reason why.
pub fn write(value: &Value) -> (String, Option<String>) {
    let mut writer = Writer::default();
    writer.value(value);
    (writer.text, writer.flaw)
}

/// The path of a string in the document that has more than `bytes` bytes.
pub fn long_string(text: &str, bytes: usize) -> Option<String> {
    fn search(value: &serde_json::Value, bytes: usize) -> Option<String> {
        match value {
            serde_json::Value::String(text) => (text.len() > bytes).then(String::new),
            serde_json::Value::Array(items) => items
                .iter()
                .enumerate()
                .find_map(|(index, item)| Some(format!("[{index}]{}", search(item, bytes)?))),
            serde_json::Value::Object(members) => members
                .iter()
                .find_map(|(name, member)| Some(format!(".{name}{}", search(member, bytes)?))),
            _ => None,
        }
    }
    Some(format!(
        "${}",
        search(&serde_json::from_str(text).ok()?, bytes)?
    ))
}

pub const LONE_SURROGATE: &str = "holds half of a surrogate pair, which is no character";

/// The parser does not look at the escapes of a string that it passes over.
pub fn has_lone_surrogate(json: &str) -> bool {
    let unit = |escape: &str| u16::from_str_radix(escape.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        let length = match unit(&rest[at..]) {
            Some(0xd800..=0xdbff) if matches!(unit(&rest[at + 6..]), Some(0xdc00..=0xdfff)) => 12,
            Some(0xd800..=0xdfff) => return true,
            _ => 2,
        };
        rest = rest.get(at + length..).unwrap_or_default();
    }
    false
}

/// Whether some object of a valid document has one name twice.
pub fn repeats_name(json: &str) -> bool {
    let mut open: Vec<HashSet<String>> = Vec::new();
    let mut rest = json;
    while let Some(at) = rest.find(['{', '}', '"']) {
        rest = &rest[at..];
        let mut length = 1;
        if rest.starts_with('{') {
            open.push(HashSet::new());
        } else if rest.starts_with('}') {
            open.pop();
        } else {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let Some(Ok(string)) = strings.next() else {
                return false;
            };
            length = strings.byte_offset();
            if rest[length..].trim_start().starts_with(':')
                && open.last_mut().is_some_and(|names| !names.insert(string))
            {
                return true;
            }
        }
        rest = &rest[length..];
    }
    false
}

/// Checks text that claims to be JSON already.
pub fn check(text: &str) -> Result<(), String> {
    serde_json::from_str::<IgnoredAny>(text).map_err(|cause| format!("is not JSON ({cause})"))?;
    if text.contains("\\u0000") && text.replace("\\\\", "").contains("\\u0000") {
        return Err("holds a NUL character".into());
    }
    if has_lone_surrogate(text) {
        return Err(LONE_SURROGATE.into());
    }
    Ok(())
}

#[derive(Default)]
struct Writer {
    text: String,
    flaw: Option<String>,
}

impl Writer {
    fn note(&mut self, flaw: &str) {
        self.flaw.get_or_insert_with(|| flaw.to_owned());
    }

    fn string(&mut self, text: &str) {
        if text.contains('\0') {
            self.note("holds a NUL character");
        }
        self.text
            .push_str(&serde_json::Value::from(text).to_string());
    }

    fn separate(&mut self, index: usize) {
        if index > 0 {
            self.text.push(',');
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::List(items) => {
                self.text.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.separate(index);
                    self.value(item);
                }
                self.text.push(']');
            }
            Value::Members(members) => {
                let mut names = HashSet::new();
                self.text.push('{');
                for (index, (name, member)) in members.iter().enumerate() {
                    self.separate(index);
                    let name = name.to_text().unwrap_or("null".into());
                    self.string(&name);
                    self.text.push(':');
                    self.value(member);
                    if !names.insert(name) {
                        self.note("repeats a key, and JSON would keep only one of its values");
                    }
                }
                self.text.push('}');
            }
            Value::Document(text) => self.text.push_str(text),
            Value::Unclear { shown, reason } => {
                self.note(&format!("holds a value that {reason}"));
                self.string(shown);
            }
            scalar => self.scalar(scalar),
        }
    }

    fn scalar(&mut self, value: &Value) {
        let text = value.to_text().unwrap_or("null".into());
        let finite = match value {
            Value::Real(number) => number.is_finite(),
            Value::Double(number) => number.is_finite(),
            Value::Null | Value::Boolean(_) | Value::Integer(_) | Value::Decimal(_) => true,
            _ => return self.string(&text),
        };
        if finite {
            self.text.push_str(&text);
        } else {
            self.note(&format!("holds {text}, which JSON has no number for"));
            self.string(&text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_json_cannot_hold_is_a_flaw() {
        let pair = |key: i128, value: Value<'static>| (Value::Integer(key), value);
        let sound = Value::Members(vec![
            pair(1, Value::Integer(u64::MAX.into())),
            pair(2, Value::List(vec![Value::Null, Value::text("\"")])),
        ]);
        assert_eq!(
            write(&sound),
            (r#"{"1":18446744073709551615,"2":[null,"\""]}"#.into(), None)
        );
        for flawed in [
            Value::Double(f64::NAN),
            Value::text("\0"),
            Value::Members(vec![pair(1, Value::Null), pair(1, Value::Null)]),
        ] {
            assert!(write(&flawed).1.is_some(), "{flawed:?}");
        }
    }

    #[test]
    fn an_escaped_backslash_is_not_a_nul() {
        assert_eq!(check(r#""\\u0000""#), Ok(()));
        assert!(check(r#""\\\u0000""#).is_err() && check("{").is_err());
    }
}
