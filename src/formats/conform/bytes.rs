//! Bytes that arrive as text. CSV and JSON have no type for them, and each writer spells them in
//! its own way.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::formats::value::literals::hex_bytes;
use crate::model::schema::reading::Parse;

fn without_prefix(text: &str) -> &str {
    ["\\x", "0x", "0X"]
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix))
        .unwrap_or(text)
}

/// The bytes that `text` stands for. The error completes a sentence that begins with the text.
pub fn decode(text: &str, stated: Option<&Parse>) -> Result<Vec<u8>, &'static str> {
    match stated {
        Some(Parse::Text) => Ok(text.into()),
        Some(Parse::Hex) => hex_bytes(without_prefix(text)).ok_or("is not pairs of hex digits"),
        Some(Parse::Base64) => BASE64_STANDARD.decode(text).map_err(|_| "is not base64"),
        _ if text.starts_with("\\x") => decode(text, Some(&Parse::Hex)),
        _ => Ok(text.into()),
    }
}

/// Why text that no setting explains cannot be taken for its own bytes.
pub fn doubt(text: &str) -> Option<&'static str> {
    let is_word = text.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    let has_octal_escape = text
        .split('\\')
        .skip(1)
        .any(|after| after.starts_with(|c: char| c.is_digit(8)));
    let is_encoded = hex_bytes(without_prefix(text)).is_some()
        || (!is_word && BASE64_STANDARD.decode(text).is_ok())
        || has_octal_escape;
    (is_encoded && !text.is_empty() && !text.starts_with("\\x")).then_some(
        "may be encoded (state `parse: hex`, `base64` or `text` for the column in the schema file)",
    )
}
