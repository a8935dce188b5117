//! The remedies of a load that has stopped, as keys and as the questions that those ask.

use super::load_form::names;
use crate::model::error::{Remedy, Setting};
use crate::ops::load::{LoadReport, LoadRequest, Outcome};
use crate::tui::actions::Action;
use crate::tui::dialog::Dialog;
use crate::tui::screen::DialogTopic;

/// Those of the report's remedies that a key can apply, each with its action. Overruling guards is
/// left to the screen, since it goes on with the same plan.
pub fn offered(report: &LoadReport, request: &LoadRequest) -> Vec<(Action, Remedy)> {
    // A comparison's remarks have remedies too, though nothing has stopped.
    let is_compared = report.comparison.is_some();
    if report.outcome == Outcome::Committed || (report.outcome == Outcome::Planned && !is_compared)
    {
        return Vec::new();
    }
    let with_action = |remedy: Remedy| {
        let action = Action::for_remedy(&remedy)?;
        let applies = match remedy {
            Remedy::Open { .. } => true,
            // A load that may have committed must not be run again on a key's say.
            _ => report.outcome != Outcome::Unknown && request.with(&remedy).is_some(),
        };
        (applies
            && !matches!(
                action,
                Action::Allow | Action::Streams | Action::Window | Action::SchemaFile
            ))
        .then_some((action, remedy))
    };
    report
        .remedies()
        .into_iter()
        .filter_map(with_action)
        .collect()
}

/// What to ask before one of `remedies` is applied: which of them, or the value that it lacks.
pub fn question(remedies: &[Remedy], current_key: &[String]) -> Option<Dialog> {
    match remedies {
        [Remedy::Set(Setting::Key(proposed)), ..] => {
            let key = if proposed.is_empty() {
                current_key
            } else {
                proposed
            };
            let why = "The columns that tell the rows apart, with commas between them.";
            Some(Dialog::text(
                DialogTopic::Columns,
                "Key",
                why,
                &key.join(","),
            ))
        }
        [Remedy::Set(Setting::Source(_)), ..] => Some(Dialog::text(
            DialogTopic::Source,
            "Source",
            "A folder, a file or an s3:// URI.",
            "",
        )),
        [Remedy::Set(Setting::IdColumn(_)), ..] => Some(Dialog::text(
            DialogTopic::IdColumn,
            "ID column",
            "A column of whole numbers that count up.",
            "",
        )),
        [] | [_] | [Remedy::Set(Setting::Exclude(_)), ..] => None,
        several => {
            let options = several
                .iter()
                .map(|remedy| (remedy.purpose().to_owned(), String::new()));
            Some(Dialog::choice(
                DialogTopic::Remedy,
                "Inspect again, to",
                options.collect(),
            ))
        }
    }
}

const THIS_LOAD: &str = "from this load only";
pub const FROM_NOW_ON: &str = "from now on";

/// Whether the schema file is to remember an exclusion.
pub fn exclusion_question(schema_file: &str) -> Dialog {
    let options = vec![
        (
            FROM_NOW_ON.to_owned(),
            format!("adds them to `exclude` in {schema_file}"),
        ),
        (
            THIS_LOAD.to_owned(),
            "the next load meets them again".to_owned(),
        ),
    ];
    Dialog::choice(DialogTopic::Exclude, "Leave these files out", options)
        .explained("An excluded file is not loaded even if it is written again.")
}

/// The remedy that the reply to [`question`] stands for.
pub fn answered(topic: DialogTopic, text: &str, offered: Vec<(Action, Remedy)>) -> Option<Remedy> {
    let text = Some(text.trim()).filter(|text| !text.is_empty())?;
    match topic {
        DialogTopic::Columns => Some(Setting::Key(names(text)).into()),
        DialogTopic::Source => Some(Setting::Source(text.to_owned()).into()),
        DialogTopic::IdColumn => Some(Setting::IdColumn(text.to_owned()).into()),
        DialogTopic::Remedy => offered
            .into_iter()
            .map(|(_, remedy)| remedy)
            .find(|remedy| remedy.purpose() == text),
        _ => None,
    }
}
