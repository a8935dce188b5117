//! The characters that a database can store.

use encoding_rs::Encoding;

/// What a database's encoding has room for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Repertoire {
    /// Or else one that only the server can judge.
    #[default]
    Everything,
    /// The web's Latin-1 is Windows-1252, which has more.
    Latin1,
    Of(&'static Encoding),
}

impl Repertoire {
    /// `encoding` is PostgreSQL's name for it.
    pub fn of_server(encoding: &str) -> Self {
        let label = match encoding {
            "LATIN1" => return Self::Latin1,
            "UTF8" | "SQL_ASCII" => return Self::Everything,
            "LATIN7" => "iso-8859-13".into(),
            "LATIN8" => "iso-8859-14".into(),
            "LATIN9" => "iso-8859-15".into(),
            "LATIN10" => "iso-8859-16".into(),
            "WIN866" => "ibm866".into(),
            "KOI8R" => "koi8-r".into(),
            "KOI8U" => "koi8-u".into(),
            name if name.starts_with("EUC") => return Self::Everything,
            name => name.replace("WIN", "windows-").replace('_', "-"),
        };
        Encoding::for_label(label.as_bytes()).map_or(Self::Everything, Self::Of)
    }

    /// The first character of `text` that it has no room for.
    pub fn lacks(self, text: &str) -> Option<char> {
        let mut others = text.chars().filter(|c| !c.is_ascii());
        match self {
            Self::Everything => None,
            Self::Latin1 => others.find(|c| u32::from(*c) > 0xff),
            Self::Of(encoding) => others.find(|c| encoding.encode(c.encode_utf8(&mut [0; 4])).2),
        }
    }
}
