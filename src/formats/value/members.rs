//! The members of a JSON object, each as the text that it was written in.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::model::schema::names;

/// What Python writes for floats that JSON has no number for.
pub const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// A name, and the JSON text of its value.
pub type Member<'a> = (Cow<'a, str>, &'a str);

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<'a>(Vec<Member<'a>>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Name(name), value)) = map.next_entry::<Name, &RawValue>()? {
            self.0.push((name, value.get()));
        }
        Ok(self)
    }
}

/// `json` with a string of the same length in place of each bare NaN and infinity.
fn with_stand_ins(json: &str) -> String {
    let mut changed = String::with_capacity(json.len());
    let mut in_string = false;
    while let Some(next) = json[changed.len()..].chars().next() {
        let rest = &json[changed.len()..];
        match NON_FINITE
            .iter()
            .find(|word| !in_string && rest.starts_with(**word))
        {
            Some(word) => changed += &format!("\"{}\"", "-".repeat(word.len() - 2)),
            None if next == '\\' => changed.extend(rest.chars().take(2)),
            None => {
                in_string ^= next == '"';
                changed.push(next);
            }
        }
    }
    changed
}

/// In order, and with any repeats.
pub fn of_object(json: &str) -> serde_json::Result<Vec<Member<'_>>> {
    serde_json::from_str(json)
        .map(|Members(members)| members)
        .or_else(|_| {
            let changed = with_stand_ins(json);
            let Members(members) = serde_json::from_str(&changed)?;
            let original = |(name, value): Member| {
                let start = value.as_ptr().addr() - changed.as_ptr().addr();
                (name.into_owned().into(), &json[start..start + value.len()])
            };
            Ok(members.into_iter().map(original).collect())
        })
}

/// The value at a dotted path below `members`. It is `null` where a value on the way is, and `None`
/// where a name is omitted. The error says why nothing can be there.
pub fn below<'a>(members: &[Member<'a>], path: &str) -> Result<Option<&'a str>, String> {
    let names = members.iter().map(|(name, _)| name.as_ref());
    if let Some(at) = names::position(names, path) {
        return Ok(Some(members[at].1));
    }
    let parents = members
        .iter()
        .filter_map(|(name, value)| Some((name, names::below(path, name)?, *value)));
    match parents.min_by_key(|(name, ..)| !path.starts_with(name.as_ref())) {
        Some((_, rest, value)) => inside(value, rest),
        None => Ok(None),
    }
}

/// As [`below`], for the members of `json`. Those of an array are named by their places, from 0.
pub fn inside<'a>(json: &'a str, path: &str) -> Result<Option<&'a str>, String> {
    let no_object = |_| format!("what should hold `{path}` is not an object");
    let members = match json.trim_ascii_start().as_bytes().first() {
        _ if json == "null" => return Ok(Some(json)),
        Some(b'[') if path.starts_with(|c: char| c.is_ascii_digit()) => {
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(no_object)?;
            items
                .iter()
                .enumerate()
                .map(|(nth, item)| (nth.to_string().into(), item.get()))
                .collect()
        }
        _ => of_object(json).map_err(no_object)?,
    };
    below(&members, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_floats_are_members_like_any_other() {
        let found = of_object(r#"{"a":NaN,"é\"NaN":"NaN","c":-Infinity,"d":[Infinity]}"#).unwrap();
        let values: Vec<&str> = found.iter().map(|(_, value)| *value).collect();
        assert_eq!(values, ["NaN", "\"NaN\"", "-Infinity", "[Infinity]"]);
        assert_eq!(found[1].0, "é\"NaN");
        assert!(of_object(r#"{"a":1NaN}"#).is_err() && of_object(r#"{"a":NaNs}"#).is_err());
    }

    #[test]
    fn a_path_tells_null_from_omitted_and_from_impossible() {
        let json = r#"{"a":{"b.c":1,"D":[{"e":2}],"n":null,"s":"x"}}"#;
        let at = |path| inside(json, path);
        assert_eq!([at("a.b.c"), at("a.d.0.e")], [Ok(Some("1")), Ok(Some("2"))]);
        assert_eq!(
            [at("a.n.x"), at("a.x.y"), at("a.D.1.e")],
            [Ok(Some("null")), Ok(None), Ok(None)]
        );
        assert!(at("a.s.x").is_err() && at("a.D.e").is_err());
    }
}
