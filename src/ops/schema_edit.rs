//! Changing a schema file from the console. The rest of the file stays as it was written.

use std::path::PathBuf;

use super::ddl::path_of;
use super::new_file::replace;
use crate::config::assigning;
use crate::config::yaml::scalar;
use crate::context::Context;
use crate::model::choice::Choice;
use crate::model::error::{Code, Error, Result, SchemaFileOf};
use crate::model::load::rules::ColumnOverflow;
use crate::model::schema::assignment::Assignment;
use crate::model::schema::names::TableRef;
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

fn with_line_feeds(text: &str) -> String {
    text.lines().map(|line| format!("{line}\n")).collect()
}

impl SchemaText {
    fn unsafe_to_change(&self, key: &str) -> Error {
        let message = format!(
            "{} is laid out so that it cannot be changed safely",
            self.name
        );
        Error::new(Code::Config, message).hint(format!("State `{key}` in the editor."))
    }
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
    let items: Vec<String> = items.map(|exclusion| exclusion.to_string()).collect();
    let text = with_line_feeds(&original.text);
    schemas.parse(&text)?;
    let text = assigning::prepended(&text, "exclude", &items)
        .ok_or_else(|| original.unsafe_to_change("exclude"))?;
    save(context, &original, &text)
        .await
        .map(|()| original.name)
}

/// A change of a schema file that has not been saved.
#[derive(Debug, Clone)]
pub struct Edit {
    pub original: SchemaText,
    pub text: String,
}

impl Edit {
    /// The lines that go, and then those that come, each behind its sign.
    pub fn changed_lines(&self) -> Vec<String> {
        let old = if self.original.is_new {
            ""
        } else {
            &self.original.text
        };
        let only_in = |text: &str, other: &str, sign: char| -> Vec<String> {
            let mut others: Vec<&str> = other.lines().collect();
            let is_new = |line: &&str| {
                others
                    .iter()
                    .position(|it| it == line)
                    .map(|at| others.remove(at))
                    .is_none()
            };
            text.lines()
                .filter(is_new)
                .map(|line| format!("{sign} {line}"))
                .collect()
        };
        [only_in(old, &self.text, '-'), only_in(&self.text, old, '+')].concat()
    }
}

/// The table's schema file as it would be with these assignments.
pub async fn assign(
    context: &Context,
    table: &TableRef,
    assignments: &[Assignment],
) -> Result<Edit> {
    let original = read(context, &SchemaFileOf::Table(table.clone())).await?;
    let mut text = with_line_feeds(&original.text);
    context.settings.schemas.parse(&text)?;
    for assignment in assignments {
        text = assigning::edited(&text, assignment)
            .ok_or_else(|| original.unsafe_to_change(&assignment.key))?;
    }
    Ok(Edit { original, text })
}

/// States a column's policy. Returns the name of the schema file.
pub async fn state_overflow(
    context: &Context,
    table: &TableRef,
    policy: &ColumnOverflow,
) -> Result<String> {
    let assignment = Assignment::of_column(&policy.column, "overflow", policy.overflow.word());
    let Edit { original, text } = assign(context, table, &[assignment]).await?;
    save(context, &original, &text)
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
            assert_eq!(
                assigning::prepended(&with_line_feeds(before), "exclude", &["x".into()]).unwrap(),
                after
            );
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
                format!(
                    "table: t\ncolumns:\n- {{name: a}}\n{entry}\n- {{name: c, overflow: trim}}\n"
                )
            };
            assert_eq!(
                assigning::edited(
                    &file(before),
                    &Assignment::of_column("b", "overflow", "fail")
                ),
                Some(file(after))
            );
        }
    }
}
