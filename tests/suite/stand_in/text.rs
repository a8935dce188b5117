//! How COPY takes JSON, CSV and delimited text apart. Where the guide is silent, values are lost.

use std::io::Read;

use serde_json::value::RawValue;

type Row = Vec<Option<String>>;

/// The error is what the load log would say.
pub fn rows(options: &[String], stored: &[u8]) -> Result<Vec<Row>, String> {
    let has = |word: &str| options.iter().any(|option| option == word);
    let after = |word: &str| {
        options
            .iter()
            .skip_while(|option| *option != word)
            .skip(1)
            .find(|option| *option != "AS")
            .map(String::as_str)
    };
    let mut reader: Box<dyn Read> = match () {
        () if has("GZIP") => Box::new(flate2::read::MultiGzDecoder::new(stored)),
        () if has("ZSTD") => Box::new(zstd::Decoder::new(stored).unwrap()),
        () if has("BZIP2") => Box::new(bzip2::read::MultiBzDecoder::new(stored)),
        () => Box::new(stored),
    };
    let mut text = String::new();
    reader
        .read_to_string(&mut text)
        .map_err(|_| "String contains invalid or unsupported UTF8 codepoints")?;
    if has("JSON") {
        assert_eq!(after("JSON"), Some("noshred"));
        return records(&text);
    }
    let delimiter = match after("DELIMITER") {
        Some(r"\001") => '\u{1}',
        stated => stated
            .and_then(|mark| mark.chars().next())
            .unwrap_or(if has("CSV") { ',' } else { '|' }),
    };
    let quote = has("CSV").then(|| {
        after("QUOTE")
            .and_then(|mark| mark.chars().next())
            .unwrap_or('"')
    });
    let skipped = after("IGNOREHEADER").map_or(0, |lines| lines.parse().unwrap());
    let body: String = text.split_inclusive('\n').skip(skipped).collect();
    let is_null = |field: &String| {
        field == after("NULL").unwrap_or(r"\N") || (field.is_empty() && has("EMPTYASNULL"))
    };
    let mut all = fields(&body, delimiter, quote)?;
    all.retain(|row| !(has("NOLOAD") || (has("IGNOREBLANKLINES") && *row == [""])));
    Ok(all
        .into_iter()
        .map(|row| {
            row.into_iter()
                .map(|field| Some(field).filter(|it| !is_null(it)))
                .collect()
        })
        .collect())
}

/// A top-level array is one row, and of a repeated name the last value stays.
fn records(text: &str) -> Result<Vec<Row>, String> {
    let ends_at_nul = regex::Regex::new(r#"\\u0000[^"]*"#).unwrap();
    let record = |found: serde_json::Result<Box<RawValue>>| match found {
        Ok(record) => Ok(vec![Some(
            ends_at_nul.replace_all(record.get(), "").into_owned(),
        )]),
        Err(_) => Err("Invalid JSON".into()),
    };
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .map(record)
        .collect()
}

/// In CSV, blanks outside quotes are dropped.
fn fields(text: &str, delimiter: char, quote: Option<char>) -> Result<Vec<Vec<String>>, String> {
    let mut rows = Vec::new();
    let mut row = Vec::new();
    let mut rest = text;
    while !rest.is_empty() || !row.is_empty() {
        let mut field = String::new();
        while let Some(inside) =
            quote.and_then(|quote| rest.trim_start_matches(' ').strip_prefix(quote))
        {
            let (part, after) = inside
                .split_once(quote.unwrap())
                .ok_or("Missing end quote")?;
            field += part;
            field.extend(quote.filter(|quote| after.starts_with(*quote)));
            rest = after;
        }
        let (plain, after) = rest.split_at(rest.find([delimiter, '\n']).unwrap_or(rest.len()));
        let plain = plain.strip_suffix('\r').unwrap_or(plain);
        row.push(
            field
                + if quote.is_some() {
                    plain.trim_matches(' ')
                } else {
                    plain
                },
        );
        if !after.starts_with(delimiter) {
            rows.push(std::mem::take(&mut row));
        }
        rest = after.get(1..).unwrap_or_default();
    }
    Ok(rows)
}
