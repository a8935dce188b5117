//! From keys to actions: the table's own keys, less those that a person has bound anew.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::actions::{Action, BINDINGS, everywhere};
use crate::config::console::ConsoleFile;
use crate::model::error::{Code, Error, Result};

const KEY_NAMES: [(KeyCode, &str); 14] = [
    (KeyCode::Char(' '), "space"),
    (KeyCode::Enter, "enter"),
    (KeyCode::Esc, "esc"),
    (KeyCode::Tab, "tab"),
    (KeyCode::BackTab, "tab"),
    (KeyCode::Backspace, "backspace"),
    (KeyCode::Down, "↓"),
    (KeyCode::Up, "↑"),
    (KeyCode::Left, "←"),
    (KeyCode::Right, "→"),
    (KeyCode::PageDown, "pgdn"),
    (KeyCode::PageUp, "pgup"),
    (KeyCode::Home, "home"),
    (KeyCode::End, "end"),
];

pub fn name(key: KeyEvent) -> String {
    match (
        key.code,
        KEY_NAMES.iter().find(|(code, _)| *code == key.code),
    ) {
        _ if key.modifiers.contains(KeyModifiers::ALT) => String::new(),
        (KeyCode::Char(c), _) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            format!("ctrl-{c}")
        }
        (_, Some((_, name))) => (*name).into(),
        (KeyCode::Char(c), _) => c.into(),
        (KeyCode::F(number), _) => format!("f{number}"),
        _ => String::new(),
    }
}

/// A key as a person wrote it, in the spelling of [`name`].
fn spelled(key: &str) -> Option<String> {
    let word = key.to_lowercase();
    let arrow = [("down", "↓"), ("up", "↑"), ("left", "←"), ("right", "→")]
        .into_iter()
        .find(|(name, _)| *name == word);
    let is_known = KEY_NAMES.iter().any(|(_, name)| *name == word)
        || word
            .strip_prefix("ctrl-")
            .is_some_and(|letter| matches!(letter.as_bytes(), [b'a'..=b'z']))
        || word
            .strip_prefix('f')
            .is_some_and(|number| matches!(number.parse(), Ok(1..=12)));
    match key.chars().collect::<Vec<char>>()[..] {
        [only] if !only.is_whitespace() && !only.is_control() => Some(key.into()),
        _ => arrow
            .map(|(_, arrow)| arrow.into())
            .or(is_known.then_some(word)),
    }
}

/// Actions that version 1 of console.yaml did not have. A file may use their default keys for
/// something else, and they are then left to the palette.
const NEWER_ACTIONS: &[Action] = &[
    Action::Versions,
    Action::Explain,
    Action::Rows,
    Action::Where,
    Action::ChooseColumns,
    Action::BarRows,
    Action::Values,
    Action::Compare,
    Action::Adopt,
    Action::WriteFiles,
    Action::Baseline,
    Action::EachDay,
    Action::Diff,
    Action::Repair,
    Action::DeleteExtra,
    Action::Undo,
    Action::Retry,
    Action::Correct,
    Action::Dismiss,
    Action::Policy,
    Action::Jump,
    Action::Administrator,
    Action::Complete,
    Action::SearchPath,
    Action::MoreRows,
    Action::CopyAll,
    Action::SaveAll,
    Action::Suspend,
    Action::Repaint,
    Action::NextIssue,
    Action::TakeUp,
    Action::SchemaFile,
    Action::SaveFile,
    Action::AlterScript,
    Action::Remedy,
    Action::ChooseSource,
    Action::SearchOn,
    Action::AcceptEmpty,
];

/// Actions that share a key in the table are never offered together. Of others, that is not known.
fn share_in_table(one: Action, other: Action) -> bool {
    one.binding()
        .keys
        .iter()
        .any(|key| other.binding().keys.contains(key))
}

/// The keys of every action.
pub struct Keymap(Vec<(Action, Vec<String>)>);

impl Keymap {
    pub fn new(file: &ConsoleFile) -> Result<Self> {
        let wrong = |cause: String| {
            Error::new(Code::Config, format!("{}: {cause}", file.file))
                .hint("docs/keys.md lists the actions and the keys.")
        };
        let mut map = Self(
            BINDINGS
                .iter()
                .map(|binding| {
                    (
                        binding.action,
                        binding.keys.iter().map(|&key| key.into()).collect(),
                    )
                })
                .collect(),
        );
        for (name, keys) in &file.keys {
            let bound = map.0.iter_mut().find(|(action, _)| action.name() == *name);
            let bound = &mut bound
                .ok_or_else(|| wrong(format!("there is no action `{name}`")))?
                .1;
            *bound = keys
                .all()
                .iter()
                .map(|key| spelled(key).ok_or_else(|| wrong(format!("`{key}` is not a key"))))
                .collect::<Result<_>>()?;
            if bound.is_empty() {
                return Err(wrong(format!("`{name}` has no key")));
            }
        }
        for newer in NEWER_ACTIONS
            .iter()
            .copied()
            .filter(|action| !file.keys.contains_key(&action.name()))
        {
            map.give_way(newer);
        }
        for (nth, (action, keys)) in map.0.iter().enumerate() {
            for (other, others) in map.0[..nth]
                .iter()
                .filter(|(other, _)| !share_in_table(*action, *other))
            {
                if let Some(key) = keys.iter().find(|key| others.contains(key)) {
                    return Err(wrong(format!(
                        "`{key}` would be both {} and {}",
                        other.name(),
                        action.name()
                    )));
                }
            }
        }
        match [Action::Publish, Action::Allow, Action::Reopen]
            .into_iter()
            .find(|action| map.is("y", *action))
        {
            Some(action) => Err(wrong(format!(
                "`y` answers the question that {} asks, so holding it down would write",
                action.name()
            ))),
            None => Ok(map),
        }
    }

    /// Takes from `action` the keys that could also stand for another.
    fn give_way(&mut self, action: Action) {
        let conflicts = self
            .0
            .iter()
            .filter(|(other, _)| !share_in_table(action, *other));
        let taken: Vec<String> = conflicts.flat_map(|(_, keys)| keys).cloned().collect();
        for (_, keys) in self.0.iter_mut().filter(|(known, _)| *known == action) {
            keys.retain(|key| !taken.contains(key));
        }
    }

    pub fn keys(&self, action: Action) -> &[String] {
        &self
            .0
            .iter()
            .find(|(known, _)| *known == action)
            .expect("every action has a row")
            .1
    }

    /// The one that is shown. An action without a key is found in the palette.
    pub fn key(&self, action: Action) -> &str {
        self.keys(action)
            .first()
            .unwrap_or_else(|| &self.keys(Action::Palette)[0])
    }

    pub fn is(&self, key: &str, action: Action) -> bool {
        self.keys(action).iter().any(|known| known == key)
    }

    /// The first of `offered`, or of what works everywhere, that the key stands for.
    pub fn action(&self, key: &str, offered: &[Action]) -> Option<Action> {
        offered
            .iter()
            .copied()
            .chain(everywhere())
            .find(|&action| self.is(key, action))
    }
}
