//! The values inside a value, by their paths: `a.b` for a member, `a.0` for the first element of a
//! list, and `a[]` for each of them.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::formats::value::{Value, members};

pub const EVERY_ELEMENT: &str = "[]";

/// What is left of `path` below `name`, with its leading dot. It is empty for `name` itself.
pub fn below<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let (start, rest) = path.split_at_checked(name.len())?;
    let ends_there = rest.is_empty() || rest.starts_with('.') || rest.starts_with(EVERY_ELEMENT);
    (ends_there && start.to_lowercase() == name.to_lowercase()).then_some(rest)
}

/// Gives `each` what lies directly inside `value`. An element of a list has no name.
pub fn children(value: &Value, each: &mut dyn FnMut(Option<&str>, &Value)) {
    let json = match value {
        Value::List(elements) => return elements.iter().for_each(|element| each(None, element)),
        Value::Members(members) => {
            return members.iter().for_each(|(name, member)| {
                each(
                    Some(&name.to_text().unwrap_or(Cow::Borrowed("null"))),
                    member,
                )
            });
        }
        Value::Document(json) => *json,
        Value::Text(text) => text.trim_ascii_start(),
        _ => return,
    };
    if json.starts_with('{') {
        for (name, member) in members::of_object(json).unwrap_or_default() {
            each(Some(&name), &Value::of_json(member));
        }
    } else if json.starts_with('[') {
        for element in serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default() {
            each(None, &Value::of_json(element.get()));
        }
    }
}

/// Gives `each` every value at `path`, which [`below`] has left. There may be none.
pub fn at(value: &Value, path: &str, each: &mut dyn FnMut(&Value)) {
    if path.is_empty() {
        return each(value);
    }
    if !at_children(value, path, true, each) {
        at_children(value, path, false, each);
    }
}

/// Returns whether any child is on the path. Its name may be in another case, unless `is_exact`.
fn at_children(value: &Value, path: &str, is_exact: bool, each: &mut dyn FnMut(&Value)) -> bool {
    let mut nth = 0;
    let mut is_found = false;
    children(value, &mut |name, child| {
        let named = |name: &str| {
            let path = path
                .strip_prefix('.')
                .filter(|path| !is_exact || path.starts_with(name))?;
            below(path, name)
        };
        let rest = match name {
            Some(name) => named(name),
            None => path
                .strip_prefix(EVERY_ELEMENT)
                .or_else(|| named(&nth.to_string())),
        };
        nth += 1;
        is_found |= rest.is_some();
        rest.into_iter().for_each(|rest| at(child, rest, each));
    });
    is_found
}
