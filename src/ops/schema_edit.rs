//! Changing a schema file from the console. The rest of the file stays as it was written.

use std::path::PathBuf;

use super::ddl::path_of;
use super::new_file::replace;
use crate::config::yaml::scalar;
use crate::context::{Context, Job};
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Result, SchemaFileOf};
use crate::model::load::rules::ColumnOverflow;
use crate::model::schema::names::{self, TableRef};
use crate::model::source::location::Location;
use crate::model::source::selection::Exclusion;

/// A schema file as it was when it was read.
#[derive(Debug, Clone)]
pub struct SchemaText {
    path: PathBuf,
    /// As messages name it.
    pub name: String,
    pub text: String,
    pub is_new: bool,
    /// Why it cannot be read as a schema file.
    pub fault: Option<Error>,
}

/// A table without a file gets the start of one.
pub async fn read(context: &Context, file: &SchemaFileOf) -> Result<SchemaText> {
    let schemas = &context.settings.schemas;
    let (path, start) = match (schemas.path(file)?, file) {
        (Some(path), _) => (path, None),
        (None, SchemaFileOf::Table(table)) => {
            let names = [table.name.clone(), table.to_string()];
            let [short, long] = names.map(|name| path_of(schemas.folder(), &name));
            let text = format!("version: 1\ntable: {}\n", scalar(&table.to_string()));
            (if short.exists() { long } else { short }, Some(text))
        }
        (None, SchemaFileOf::Path(name)) => {
            return Err(Error::new(
                Code::NotFound,
                format!("{name} is no longer there"),
            ));
        }
    };
    let is_new = start.is_some();
    let text = match start {
        Some(text) => text,
        None => tokio::fs::read_to_string(&path).await.map_err(|cause| {
            Error::new(
                Code::Config,
                format!("cannot read {}: {cause}", path.display()),
            )
            .hint("Check that the file is saved as UTF-8.")
        })?,
    };
    Ok(SchemaText {
        name: schemas.shown(&path),
        path,
        fault: schemas.parse(text.trim_start_matches('\u{feff}')).err(),
        text,
        is_new,
    })
}

/// Saves only what can be read back, and never over somebody else's change. `text` has LF endings,
/// and the file keeps its own.
pub async fn save(context: &Context, original: &SchemaText, text: &str) -> Result<()> {
    context.settings.schemas.parse(text)?;
    let now = tokio::fs::read_to_string(&original.path).await.ok();
    if now.as_ref() != (!original.is_new).then_some(&original.text) {
        return Err(Error::new(
            Code::Exists,
            format!("{} has changed since it was opened", original.name),
        )
        .hint("Leave the editor and open the file again."));
    }
    let ending = if original.text.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    _ = tokio::fs::create_dir_all(context.settings.schemas.folder()).await;
    replace(&original.path, text.replace('\n', ending).as_bytes()).await
}

/// `text` with these items at the front of its `exclude` list.
fn with_exclusions(text: &str, items: &[String]) -> String {
    let block = |indent: &str| -> String {
        items
            .iter()
            .map(|item| format!("{indent}- {item}\n"))
            .collect()
    };
    let mut lines: Vec<String> = text.lines().map(|line| format!("{line}\n")).collect();
    let Some(at) = lines.iter().position(|line| line.starts_with("exclude:")) else {
        return format!("{}exclude:\n{}", lines.concat(), block("  "));
    };
    let value = lines[at]["exclude:".len()..].trim_start().to_owned();
    if let Some(rest) = value.strip_prefix('[') {
        let comma = if rest.trim_start().starts_with(']') {
            ""
        } else {
            ", "
        };
        lines[at] = format!("exclude: [{}{comma}{rest}", items.join(", "));
    } else {
        let next = lines[at + 1..]
            .iter()
            .find(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
        let indent = next
            .and_then(|line| line.split_once("- "))
            .map(|(indent, _)| indent)
            .filter(|indent| indent.trim().is_empty());
        lines.insert(at + 1, block(indent.unwrap_or("  ")));
    }
    lines.concat()
}

/// Has every later command leave these files out. Returns the name of the schema file.
pub async fn exclude(context: &Context, table: &TableRef, files: &[Location]) -> Result<String> {
    let original = read(context, &SchemaFileOf::Table(table.clone())).await?;
    let schemas = &context.settings.schemas;
    // A local folder lies elsewhere on the machine of the nightly job. A bare name would match in
    // every folder, so it stays a whole path.
    let source = schemas
        .of(table)?
        .and_then(|spec| spec.source)
        .filter(|source| !source.contains("://"));
    let source = source.and_then(|source| std::path::absolute(source).ok());
    let source = source.map(|source| {
        Location::local(&format!(
            "{}/",
            source.display().to_string().trim_end_matches('/')
        ))
    });
    let items = files.iter().filter_map(|file| {
        let below = source.as_ref().and_then(|source| file.below(source));
        Exclusion::exactly(
            below
                .filter(|path| path.contains('/'))
                .unwrap_or(file.as_str()),
        )
    });
    let items: Vec<String> = items
        .map(|exclusion| scalar(&exclusion.to_string()))
        .collect();
    let text = with_exclusions(&original.text, &items);
    let expected = schemas.parse(&original.text)?.exclude.len() + items.len();
    if !schemas
        .parse(&text)
        .is_ok_and(|spec| spec.exclude.len() == expected)
    {
        return Err(Error::new(
            Code::Config,
            format!(
                "{} is laid out so that nothing can be added safely",
                original.name
            ),
        )
        .hint("Add the files to `exclude` in the editor."));
    }
    save(context, &original, &text)
        .await
        .map(|()| original.name)
}

/// `text` with `overflow` stated in the entry of the column at `index`, in braces or in lines.
fn with_overflow(text: &str, index: usize, policy: &str) -> Option<String> {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    let list = lines.iter().position(|line| line.starts_with("columns:"))?;
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_item = |line: &str| line.trim_start().starts_with("- ");
    let depth = indent(lines[list..].iter().find(|line| is_item(line))?);
    let start = (list..lines.len())
        .filter(|&at| is_item(&lines[at]) && indent(&lines[at]) == depth)
        .nth(index)?;
    let end = (start + 1..lines.len())
        .find(|&at| !lines[at].trim().is_empty() && indent(&lines[at]) <= depth)
        .unwrap_or(lines.len());
    let stated =
        (start..end).find_map(|at| Some((at, lines[at].split(" #").next()?.find("overflow:")?)));
    if let Some((at, column)) = stated {
        let after = lines[at][column + "overflow:".len()..]
            .trim_start()
            .trim_start_matches(|c: char| c.is_ascii_alphabetic());
        lines[at] = format!("{}overflow: {policy}{after}", &lines[at][..column]);
    } else if lines[start].trim_start()[2..].trim_start().starts_with('{') {
        let close = lines[start].split(" #").next()?.rfind('}')?;
        let close = lines[start][..close].trim_end().len();
        lines[start].insert_str(close, &format!(", overflow: {policy}"));
    } else {
        lines.insert(
            start + 1,
            format!("{}overflow: {policy}", " ".repeat(depth + 2)),
        );
    }
    Some(lines.join("\n") + "\n")
}

/// States a column's policy. A file that lists no columns gets all the table's, since a list of one
/// would claim that there are no others. Returns the name of the schema file.
pub async fn state_overflow(
    context: &Context,
    table: &TableRef,
    policy: &ColumnOverflow,
    job: &Job,
) -> Result<String> {
    let original = read(context, &SchemaFileOf::Table(table.clone())).await?;
    let schemas = &context.settings.schemas;
    let mut text: String = original
        .text
        .lines()
        .map(|line| format!("{line}\n"))
        .collect();
    if schemas.parse(&text)?.columns.is_empty() {
        text += "columns:\n";
        for column in super::tables::describe(context, table, job)
            .await?
            .table
            .columns
        {
            text += &format!(
                "  - {{name: {}, type: {}}}\n",
                scalar(&column.name),
                scalar(&column.ty.to_string())
            );
        }
    }
    let edited = schemas.parse(&text).ok().and_then(|spec| {
        let index = names::position(
            spec.columns.iter().map(|column| column.name.as_str()),
            &policy.column,
        )?;
        let edited = with_overflow(&text, index, policy.overflow.word())?;
        let read_back = schemas.parse(&edited).ok()?;
        (read_back.columns.get(index)?.overflow == Some(policy.overflow)).then_some(edited)
    });
    let edited = edited.ok_or_else(|| {
        Error::new(
            Code::Config,
            format!(
                "{} has no entry for {} that can be changed safely",
                original.name, policy.column
            ),
        )
        .hint("State the column's `overflow` in the editor.")
    })?;
    save(context, &original, &edited)
        .await
        .map(|()| original.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exclusion_is_added_in_the_style_of_the_file() {
        for (before, after) in [
            ("table: t # ours", "table: t # ours\nexclude:\n  - x\n"),
            ("exclude: []\nkey: [id]\n", "exclude: [x]\nkey: [id]\n"),
            ("exclude: [a] # old\n", "exclude: [x, a] # old\n"),
            ("exclude:\n# why\n- a\n", "exclude:\n- x\n# why\n- a\n"),
            ("exclude:\r\n    - a\r\n", "exclude:\n    - x\n    - a\n"),
            ("exclude:\nkey: [id]\n", "exclude:\n  - x\nkey: [id]\n"),
        ] {
            assert_eq!(with_exclusions(before, &["x".into()]), after);
        }
    }

    #[test]
    fn a_policy_is_stated_in_the_style_of_the_entry() {
        for (before, after) in [
            (
                "- {name: b, type: text} # }",
                "- {name: b, type: text, overflow: fail} # }",
            ),
            (
                "- {name: b, overflow: trim, type: text}",
                "- {name: b, overflow: fail, type: text}",
            ),
            (
                "- name: b\n  type: text",
                "- name: b\n  overflow: fail\n  type: text",
            ),
            (
                "- name: b\n  overflow: trim # why",
                "- name: b\n  overflow: fail # why",
            ),
        ] {
            let file = |entry: &str| {
                format!("columns:\n- {{name: a}}\n{entry}\n- {{name: c, overflow: trim}}\n")
            };
            assert_eq!(with_overflow(&file(before), 1, "fail"), Some(file(after)));
        }
    }
}
