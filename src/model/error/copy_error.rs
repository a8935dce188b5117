//! What a failed Redshift COPY says, as file, column, limit and length.

use percent_encoding::percent_decode_str;
use serde::Serialize;

use crate::model::text::count;

/// Where and why a COPY failed, as far as the server says.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct CopyError {
    pub file: Option<String>,
    pub column: Option<String>,
    pub limit: Option<u32>,
    pub length: Option<u64>,
    /// The server's own words, without signatures.
    pub reason: String,
}

fn ends_url(c: char) -> bool {
    c.is_whitespace() || "'\"".contains(c)
}

/// A presigned URL is a key to the object for whoever reads it, so its query goes, however it is
/// cut off.
pub fn redact(text: &str) -> String {
    let words = text
        .split_inclusive(ends_url)
        .map(|word| match word.split_once('?') {
            Some((address, query)) if address.contains("://") => {
                format!(
                    "{address}{}",
                    &query[query.trim_end_matches(ends_url).len()..]
                )
            }
            _ => word.to_owned(),
        });
    words.collect()
}

/// The `s3://` URI of an object that the server names by either style of HTTPS address.
pub fn object_uri(address: &str) -> String {
    let address = redact(address.trim());
    let Some((host, path)) = address
        .strip_prefix("https://")
        .and_then(|rest| rest.split_once('/'))
    else {
        return address;
    };
    let path = percent_decode_str(path).decode_utf8_lossy();
    match host.rsplit_once(".s3.").or(host.rsplit_once(".s3-")) {
        Some((bucket, _)) => format!("s3://{bucket}/{path}"),
        None => format!("s3://{path}"),
    }
}

impl CopyError {
    /// Reads the DETAIL of a scan error, or a message from the load log. Either may be cut short.
    pub fn parse(text: &str) -> Self {
        let text = redact(text);
        let line = |label: &str| {
            text.lines()
                .find_map(|line| line.trim().strip_prefix(label))
                .map(str::trim)
                .filter(|rest| !rest.is_empty())
        };
        let reason = line("context:")
            .or(line("error:"))
            .unwrap_or(text.trim())
            .to_owned();
        let between = |start: &str, end: &str| {
            Some(reason.split_once(start)?.1.split_once(end)?.0.to_owned())
        };
        let number = |label: &str| -> Option<u64> {
            reason
                .split_once(label)?
                .1
                .split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        };
        Self {
            file: reason
                .split(ends_url)
                .find(|word| word.starts_with("https://") || word.starts_with("s3://"))
                .map(object_uri),
            column: between("the data column ", " is longer").or_else(|| between("column '", "'")),
            limit: number("Table: ").and_then(|limit| limit.try_into().ok()),
            length: number("Data: "),
            reason,
        }
    }

    pub fn sentence(&self) -> String {
        let (Some(column), Some(limit)) = (&self.column, self.limit) else {
            return self.reason.clone();
        };
        let file = self
            .file
            .as_ref()
            .map(|file| format!(", in {file}"))
            .unwrap_or_default();
        match self.length {
            Some(length) => format!(
                "{column} has {} bytes for a limit of {}{file}",
                count(length),
                count(limit)
            ),
            None => format!("{column} (limit {}): {}{file}", count(limit), self.reason),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_error_gives_file_column_limit_and_length() {
        let detail = "\n  ------\n  error:  Spectrum Scan Error\n  code:      15007\n  context:   \
            The \
             length of the data column note is longer than the length defined in the table. \
             Table: 256, Data: 320, File name: \
             https://s3.eu-west-1.amazonaws.com/b/k%3D1/a.parquet?X-Amz-Signature=ab\n  query: 7";
        let error = CopyError::parse(detail);
        assert_eq!(
            error.sentence(),
            "note has 320 bytes for a limit of 256, in s3://b/k=1/a.parquet"
        );
        assert!(!error.reason.contains("Signature"));
    }

    #[test]
    fn other_errors_keep_their_words_and_lose_their_signatures() {
        let error = CopyError::parse(
            "context: File 'https://my.b.s3.amazonaws.com/a?X-Amz-Cred=k' has an incompatible \
             Parquet schema for column 'n'. Why?",
        );
        assert_eq!(
            (error.file.as_deref(), error.column.as_deref()),
            (Some("s3://my.b/a"), Some("n"))
        );
        assert_eq!(
            error.sentence(),
            "File 'https://my.b.s3.amazonaws.com/a' has an incompatible Parquet schema for \
             column 'n'. Why?"
        );
    }
}
