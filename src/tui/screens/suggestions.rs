//! The settings that Inspect suggests: as text, and as the questions that lead to saving one.

use crate::model::schema::assignment::{Assignment, Suggestion};
use crate::ops::schema_edit::Edit;
use crate::tui::actions::Action;
use crate::tui::dialog::Dialog;
use crate::tui::screen::{DialogTopic, DrawContext};
use crate::tui::widgets::WrappedText;

const ALL: &str = "all of them";
/// Of each suggestion, so that several fit above the findings.
const EXAMPLES_SHOWN: usize = 2;

pub fn draw(wrapped: &mut WrappedText, suggestions: &[Suggestion], draw_context: &DrawContext) {
    let theme = draw_context.theme;
    for same in suggestions.chunk_by(|a, b| a.one_of.is_some() && a.one_of == b.one_of) {
        if same.len() > 1 {
            wrapped.marked(
                "?",
                "These fit equally well, and disagree. Find out which is right:",
                theme.warning,
            );
        }
        for suggestion in same {
            wrapped.marked("→", &suggestion.message, theme.accent);
            for example in suggestion.examples.iter().take(EXAMPLES_SHOWN) {
                wrapped.marked(
                    " ",
                    &format!("{}  →  {}", example.before, example.after),
                    theme.faint,
                );
            }
        }
    }
    if !suggestions.is_empty() {
        wrapped.key(
            Action::Suggestion,
            "see the edit to the schema file, and save it",
            draw_context,
        );
        wrapped.gap();
    }
}

/// What can be chosen, each with its name and what stands beside that. A rival is never part of a
/// larger choice.
fn choices(suggestions: &[Suggestion]) -> Vec<(String, String, Vec<Assignment>)> {
    let sure: Vec<&Suggestion> = suggestions
        .iter()
        .filter(|it| it.one_of.is_none())
        .collect();
    let all = (sure.len() > 1).then(|| {
        let note = if sure.len() < suggestions.len() {
            "but those that disagree"
        } else {
            ""
        };
        (
            ALL.into(),
            note.into(),
            sure.iter().flat_map(|it| it.assignments.clone()).collect(),
        )
    });
    let each = suggestions.iter().map(|suggestion| {
        let settings: Vec<String> = suggestion
            .assignments
            .iter()
            .map(|it| it.to_string().replacen("columns.", "", 1))
            .collect();
        let example = suggestion
            .examples
            .first()
            .map(|it| format!("{} → {}", it.before, it.after));
        (
            settings.join(" "),
            example.unwrap_or_default(),
            suggestion.assignments.clone(),
        )
    });
    all.into_iter().chain(each).collect()
}

pub fn question(suggestions: &[Suggestion]) -> Dialog {
    let options = choices(suggestions)
        .into_iter()
        .map(|(name, note, _)| (name, note));
    Dialog::choice(DialogTopic::Suggestion, "Which setting?", options.collect())
}

pub fn chosen(suggestions: &[Suggestion], reply: &str) -> Option<Vec<Assignment>> {
    choices(suggestions)
        .into_iter()
        .find(|(name, ..)| name == reply)
        .map(|(.., assignments)| assignments)
}

pub fn confirmation(edit: &Edit) -> Dialog {
    let verb = if edit.original.is_new {
        "Create"
    } else {
        "Change"
    };
    let mut lines = edit.changed_lines();
    lines.extend([
        String::new(),
        "Inspect then runs again. The table is not touched.".into(),
    ]);
    Dialog::confirm(
        DialogTopic::SchemaEdit,
        &format!("{verb} {}?", edit.original.name),
        lines,
    )
}
