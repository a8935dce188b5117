//! XML's row elements, turned into records of JSON as they stream by. Each begins on the line that
//! its element did, so the reader of JSON names the right place.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::Encoding;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::{Map, Value};

use super::containers::Stream;
use crate::formats::reader::{MAX_ROW_BYTES, unreadable};
use crate::model::error::Error;
use crate::model::schema::spec::FormatSettings;
use crate::model::source::object::Object;
use crate::model::text::some_of;

pub const SIGNATURE: &[u8] = b"<?xml";
const MAX_DEPTH: usize = 100;
/// The name of an element's own text, where it has attributes or children too.
const TEXT: &str = "value";
/// The namespace of `nil` and `type`, which are no data.
const INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// What the schema file and the document so far say about how elements are read.
struct Conventions {
    /// The prefixes that stand for [`INSTANCE`].
    instance_prefixes: BTreeSet<String>,
    /// The names, in lower case, that a path counts into. They are lists even of one element.
    lists: BTreeSet<String>,
    /// Those whose own text a path asks for. They are documents even without an attribute.
    documents: BTreeSet<String>,
    /// Whether a full stop in a number may be something else than its point.
    has_separators: bool,
}

impl Conventions {
    fn of(settings: &FormatSettings) -> Self {
        let mut lists = BTreeSet::new();
        let mut documents = BTreeSet::new();
        for path in settings.paths() {
            let steps: Vec<&str> = path.split('.').collect();
            let counted = steps
                .windows(2)
                .filter(|pair| pair[1].parse::<usize>().is_ok());
            lists.extend(counted.map(|pair| pair[0].to_lowercase()));
            let mut names = steps
                .iter()
                .rev()
                .filter(|step| step.parse::<usize>().is_err());
            if names.next() == Some(&TEXT) {
                documents.extend(names.next().map(|name| name.to_lowercase()));
            }
        }
        Self {
            instance_prefixes: ["xsi".into()].into(),
            lists,
            documents,
            has_separators: settings.decimal.or(settings.thousands).is_some(),
        }
    }

    fn learn(&mut self, start: &BytesStart) {
        let bindings = start
            .attributes()
            .flatten()
            .filter(|it| it.value == INSTANCE);
        let prefixes = bindings.filter_map(|it| it.key.0.strip_prefix("xmlns:"));
        self.instance_prefixes.extend(prefixes.map(String::from));
    }
}

/// What the declaration at the start of `head` says, if it could be read as ASCII.
pub fn declared_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let end = memchr::memmem::find(head.strip_prefix(SIGNATURE).map(|_| head)?, b"?>")?;
    let Ok(Event::Decl(declaration)) = Reader::from_reader(&head[..end + 2]).read_event() else {
        return None;
    };
    declaration
        .encoder()
        .filter(|encoding| encoding.is_ascii_compatible())
}

/// The elements at the start of a file that could be its rows: the outermost that repeat.
pub fn likely_rows(head: &[u8]) -> Vec<String> {
    let mut reader = Reader::from_reader(head);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0usize;
    let mut seen = BTreeSet::new();
    let mut repeated = BTreeSet::new();
    loop {
        match reader.read_event() {
            Ok(Event::Start(start)) => {
                let element = (depth, start.local_name().into_inner().to_owned());
                repeated.extend(seen.replace(element));
                depth += 1;
            }
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    let outermost = repeated.first().map_or(1, |(depth, _)| *depth);
    let elements = if repeated.is_empty() { seen } else { repeated };
    elements
        .into_iter()
        .filter(|(depth, _)| *depth == outermost)
        .map(|(_, name)| name)
        .collect()
}

/// An element that is being read.
#[derive(Default)]
struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    /// Each name has all its elements, in order.
    children: Map<String, Value>,
    text: String,
    is_nil: bool,
}

impl Element {
    fn begin(start: &BytesStart, conventions: &Conventions) -> Result<Self, quick_xml::Error> {
        let mut element = Self {
            name: start.local_name().into_inner().into(),
            ..Self::default()
        };
        for attribute in start.attributes() {
            let attribute = attribute?;
            let value = attribute
                .normalized_value(XmlVersion::Implicit1_0)?
                .into_owned();
            match attribute
                .key
                .0
                .split_once(':')
                .unwrap_or((attribute.key.0, ""))
            {
                ("xmlns", _) | ("xml", "space") => {}
                // As Rails writes it.
                ("nil", "") if value == "true" => element.is_nil = true,
                (prefix, name)
                    if !name.is_empty() && conventions.instance_prefixes.contains(prefix) =>
                {
                    element.is_nil |= name == "nil" && ["true", "1"].contains(&value.as_str())
                }
                _ => element
                    .attributes
                    .push((attribute.key.local_name().into_inner().into(), value)),
            }
        }
        Ok(element)
    }

    fn adopt(&mut self, child: Self, conventions: &Conventions) {
        let name = child.name.clone();
        if let Value::Array(all) = self
            .children
            .entry(name)
            .or_insert(Value::Array(Vec::new()))
        {
            all.push(child.into_value(conventions));
        }
    }

    fn into_value(self, conventions: &Conventions) -> Value {
        match self.text.trim_ascii() {
            _ if self.is_nil => Value::Null,
            _ if !self.attributes.is_empty() || !self.children.is_empty() => {
                self.into_members(conventions).into()
            }
            "" => Value::Null,
            _ if conventions.documents.contains(&self.name.to_lowercase()) => {
                self.into_members(conventions).into()
            }
            text => text.into(),
        }
    }

    fn into_members(self, conventions: &Conventions) -> Map<String, Value> {
        let mut members = Map::new();
        let text = Some(self.text.trim_ascii()).filter(|text| !text.is_empty());
        for (mut name, value) in self
            .attributes
            .into_iter()
            .chain(text.map(|text| (TEXT.into(), text.into())))
        {
            while self.children.contains_key(&name) || members.contains_key(&name) {
                name.insert(0, '@');
            }
            members.insert(name, value.into());
        }
        members.extend(self.children.into_iter().map(|(name, all)| match all {
            Value::Array(mut only)
                if only.len() == 1 && !conventions.lists.contains(&name.to_lowercase()) =>
            {
                (name, only.remove(0))
            }
            all => (name, all),
        }));
        members
    }
}

/// A field's own number or truth loses its quotes, and so gets its type. `00010` is neither.
fn record(row: Element, conventions: &Conventions) -> String {
    let marks: &[u8] = if conventions.has_separators {
        b"-"
    } else {
        b"-."
    };
    let is_bare = |text: &str| {
        let is_number = text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || marks.contains(&byte));
        (is_number || ["true", "false"].contains(&text))
            && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
    };
    let members = row
        .into_members(conventions)
        .into_iter()
        .map(|(name, value)| match value {
            Value::String(text) if is_bare(&text) => format!("{}:{text}", Value::from(name)),
            value => format!("{}:{value}", Value::from(name)),
        });
    format!("{{{}}}", members.collect::<Vec<String>>().join(","))
}

/// The records of one document, as text.
pub struct Records {
    object: Object,
    reader: Reader<io::Take<BufReader<Stream>>>,
    row_name: String,
    conventions: Conventions,
    line: usize,
    /// The line that the output has reached.
    written_line: usize,
    /// How many elements are open outside any row.
    depth: usize,
    /// Some of the elements that are no rows, in case there turn out to be none.
    others: BTreeSet<String>,
    has_rows: bool,
    ahead: Cursor<Vec<u8>>,
}

impl Records {
    pub fn new(object: &Object, text: Stream, row_name: &str, settings: &FormatSettings) -> Self {
        let mut reader = Reader::from_reader(BufReader::new(text).take(0));
        reader.config_mut().expand_empty_elements = true;
        Self {
            object: object.clone(),
            reader,
            row_name: row_name.rsplit(':').next().unwrap_or_default().into(),
            conventions: Conventions::of(settings),
            line: 1,
            written_line: 1,
            depth: 0,
            others: BTreeSet::new(),
            has_rows: false,
            ahead: Cursor::default(),
        }
    }

    fn fault(&self, cause: impl std::fmt::Display) -> io::Error {
        let cause = format!("its XML is damaged near line {}: {cause}", self.line);
        io::Error::other(unreadable(&self.object, cause, "Have it written again"))
    }

    /// `None` at the end.
    fn next_record(&mut self) -> io::Result<Option<String>> {
        let mut open: Vec<Element> = Vec::new();
        let mut first_line = self.line;
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            if open.is_empty() {
                self.reader.get_mut().set_limit(MAX_ROW_BYTES as u64);
                first_line = self.line;
            }
            let event = self.reader.read_event_into(&mut buffer);
            if self.reader.get_ref().limit() == 0 || open.len() + self.depth > MAX_DEPTH {
                return Err(self.fault("an element is over the limit of 64 MB, or of 100 levels"));
            }
            let event = event.map_err(|cause| match &cause {
                quick_xml::Error::Io(failure) => match failure
                    .get_ref()
                    .and_then(|inner| inner.downcast_ref::<Error>())
                {
                    Some(own) => io::Error::other(own.clone()),
                    None => self.fault(failure),
                },
                _ => self.fault(cause),
            })?;
            if let Event::Start(start) = &event {
                self.conventions.learn(start);
            }
            match (event, open.last_mut()) {
                (Event::Start(start), None) if start.local_name().into_inner() != self.row_name => {
                    if self.depth > 0 && self.others.len() < 10 {
                        self.others.insert(start.local_name().into_inner().into());
                    }
                    self.depth += 1;
                }
                (Event::Start(start), _) => open.push(
                    Element::begin(&start, &self.conventions).map_err(|cause| self.fault(cause))?,
                ),
                (Event::End(_), None) => self.depth = self.depth.saturating_sub(1),
                (Event::End(_), Some(_)) => match (open.pop(), open.last_mut()) {
                    (Some(child), Some(parent)) => parent.adopt(child, &self.conventions),
                    (row, _) => {
                        self.has_rows = true;
                        let gap =
                            first_line - std::mem::replace(&mut self.written_line, first_line);
                        return Ok(
                            row.map(|row| "\n".repeat(gap) + &record(row, &self.conventions))
                        );
                    }
                },
                (Event::Text(text), Some(element)) => element.text += &text.xml10_content(),
                (Event::CData(text), Some(element)) => element.text += &text.xml10_content(),
                (Event::GeneralRef(reference), element) => {
                    let name = reference.xml10_content();
                    let character = reference
                        .resolve_char_ref()
                        .ok()
                        .flatten()
                        .map(String::from);
                    let text = character
                        .or(quick_xml::escape::resolve_xml_entity(&name).map(String::from));
                    // Any other is defined by a DTD, which is never read.
                    let text = text
                        .ok_or_else(|| self.fault(format!("&{name}; is no entity of XML's own")))?;
                    element
                        .into_iter()
                        .for_each(|element| element.text += &text);
                }
                (Event::Eof, None) if self.depth == 0 => return self.finish(),
                (Event::Eof, _) => return Err(self.fault("it is cut short")),
                _ => {}
            }
            self.line += memchr::memchr_iter(b'\n', &buffer).count();
        }
    }

    /// A misspelt name must not pass for a file without rows.
    fn finish(&self) -> io::Result<Option<String>> {
        if self.has_rows || self.others.is_empty() {
            return Ok(None);
        }
        let cause = format!(
            "it has no element `{}`, but {}",
            self.row_name,
            some_of(&self.others)
        );
        Err(io::Error::other(unreadable(
            &self.object,
            cause,
            "State the element of a row as `records`",
        )))
    }
}

impl Read for Records {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.fill_buf()?.is_empty() {
            self.ahead = Cursor::new(self.next_record()?.unwrap_or_default().into());
        }
        self.ahead.read(buffer)
    }
}
