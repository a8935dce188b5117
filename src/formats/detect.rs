//! The only list of formats, and which of them a file is in.

use super::reader::Format;
use super::{parquet, text};
use crate::model::schema::format::FormatName;
use crate::model::schema::spec::FormatSettings;
use crate::model::source::object::Object;

/// A new format is one more line here.
pub const FORMATS: &[&Format] = &[
    &parquet::PARQUET,
    &super::avro::AVRO,
    &super::orc::ORC,
    &text::XML,
    &text::EXCEL,
    &text::JSON,
    &text::CSV,
    &text::TSV,
    &text::COPY_TEXT,
    &text::LINES,
];

/// Endings that say only how a file is compressed.
const COMPRESSIONS: [&str; 9] = [
    "gz", "gzip", "zst", "zstd", "bz2", "snappy", "hsnappy", "sz", "zip",
];

pub fn is_compressed(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, ending)| COMPRESSIONS.contains(&ending.to_lowercase().as_str()))
}

/// The format that a schema file calls `name`.
pub fn by_word(name: &FormatName) -> Option<&'static Format> {
    FORMATS.iter().copied().find(|format| format.word == name.0)
}

/// What a name such as `part-1.JSON.gz` says.
pub fn by_name(name: &str) -> Option<&'static Format> {
    let name = name.to_lowercase();
    let mut endings = name.rsplit('.').take(name.matches('.').count());
    let ending = endings.find(|ending| !COMPRESSIONS.contains(ending))?;
    FORMATS
        .iter()
        .copied()
        .find(|format| format.endings.contains(&ending))
}

fn stated(object: &Object, settings: &FormatSettings) -> Option<&'static Format> {
    match object.part().map(|part| &part.table.reading) {
        Some(None) => Some(&super::table_part::TABLE_PART),
        Some(Some(catalog)) => settings
            .format
            .as_ref()
            .or(catalog.format.as_ref())
            .and_then(by_word),
        None => settings.format.as_ref().and_then(by_word),
    }
}

/// The format that the schema file or the name gives, without a look at the file.
pub fn expected(object: &Object, settings: &FormatSettings) -> Option<&'static Format> {
    stated(object, settings).or_else(|| by_name(object.location.name()))
}

/// The schema file decides, then the file's last bytes, and then its name. A file that none of them
/// places is tried as text.
pub fn format_of(object: &Object, tail: &[u8], settings: &FormatSettings) -> &'static Format {
    let by_content = || {
        FORMATS
            .iter()
            .copied()
            .find(|format| (format.recognises)(object, tail))
    };
    stated(object, settings)
        .or_else(by_content)
        .or_else(|| by_name(object.location.name()))
        .unwrap_or(&text::UNNAMED)
}
