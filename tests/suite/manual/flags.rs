//! Every command and flag that the manual shows exists, and each flag on the command that it is
//! shown with.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::World;
use crate::support::manual::{Page, blocks};

/// The flags of each command. Those of the console are under the empty name.
struct Interface(BTreeMap<String, BTreeSet<String>>);

impl Interface {
    /// The completions are read, since they have every command however the help is laid out.
    fn of_the_program() -> Self {
        let script = World::new("").run("completions fish");
        let rule = Regex::new(r#"_(?:using_subcommand ([\w-]+)|needs_command)"(.*?)(?: -d |$)"#);
        let rule = rule.unwrap();
        let long = Regex::new(r" -l ([\w-]+)").unwrap();
        let mut commands: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let lines = script.exits(0).stdout.lines();
        for found in lines.filter_map(|line| rule.captures(line)) {
            let name = found.get(1).map_or("", |name| name.as_str());
            let flags = long.captures_iter(&found[2]);
            let known = commands.entry(name.into()).or_default();
            known.extend(flags.map(|flag| format!("--{}", &flag[1])));
        }
        Self(commands)
    }

    /// What is wrong with the words that follow `dunnage`.
    fn faults_of_call(&self, words: &str) -> Vec<String> {
        let is_name = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase());
        let mut before = "";
        let mut command = None;
        for word in words.split_whitespace() {
            let is_value = before.starts_with("--") && !self.0.contains_key(word);
            before = word;
            if !is_value && !word.starts_with("--") {
                command = Some(word).filter(|word| is_name(word));
                break;
            }
        }
        // A placeholder such as COMMAND, or a source, leaves the command open.
        let Some(command) = command else {
            return self.unknown_flags(words);
        };
        let Some(known) = self.0.get(command) else {
            return vec![format!("there is no command `{command}`")];
        };
        let flags = flags_in(words).filter(|flag| !known.contains(*flag));
        flags
            .map(|flag| format!("`{command}` has no {flag}"))
            .collect()
    }

    fn unknown_flags(&self, words: &str) -> Vec<String> {
        flags_in(words)
            .filter(|flag| !self.0.values().any(|known| known.contains(*flag)))
            .map(|flag| format!("no command has {flag}"))
            .collect()
    }

    fn faults_of(&self, page: &Page) -> Vec<String> {
        let call = r#"(?m)(?:^|[\s"'(])dunnage ((?:[^|>;&#\n]|\|\S)*)"#;
        let call = Regex::new(call).unwrap();
        let calls_in = |line: &str| -> Vec<String> {
            let calls = call.captures_iter(line);
            calls
                .flat_map(|found| self.faults_of_call(&found[1]))
                .collect()
        };
        let mut faults = Vec::new();
        for block in blocks(&page.text) {
            let joined = block.body.replace("\\\n", " ");
            for line in joined.lines() {
                let typed = match block.language {
                    "sh" | "cron" | "python" => line.split('#').next(),
                    "console" => line.strip_prefix("$ "),
                    _ => None,
                };
                faults.extend(typed.into_iter().flat_map(&calls_in));
            }
        }
        // A span that begins with the name of another program is that program's business.
        for span in page.prose().split('`').skip(1).step_by(2) {
            let first = span.split_whitespace().next().unwrap_or_default();
            faults.extend(match first {
                _ if first.starts_with("--") => self.unknown_flags(span),
                _ if self.0.contains_key(first) => self.faults_of_call(span),
                _ => calls_in(span),
            });
        }
        let named = faults.iter().map(|fault| format!("{}: {fault}", page.name));
        named.collect()
    }
}

fn flags_in(words: &str) -> impl Iterator<Item = &str> {
    words
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .filter(|word| word.starts_with("--") && word.len() > 2)
}

#[test]
fn every_command_and_flag_that_is_shown_exists() {
    let interface = Interface::of_the_program();
    let pages = Page::all();
    let faults: Vec<String> = pages
        .iter()
        .flat_map(|page| interface.faults_of(page))
        .collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_command_or_flag_that_does_not_exist_is_noticed() {
    let page = Page {
        name: "new".into(),
        text: "```sh\ndunnage --env prod lode t\ndunnage gaps t \\\n  --mode merge | wc --lines\n\
               ```\n`--nope`, `load --all [--each day|--never]` and `cargo test --locked`\n"
            .into(),
    };
    let expected = [
        "new: there is no command `lode`",
        "new: `gaps` has no --mode",
        "new: no command has --nope",
        "new: `load` has no --never",
    ];
    assert_eq!(Interface::of_the_program().faults_of(&page), expected);
}

#[test]
fn the_reference_has_every_command() {
    let page = Page::read("docs/commands.md");
    let interface = Interface::of_the_program();
    let is_listed = |name: &str| {
        let row = Regex::new(&format!(r"(?m)^\| `(dunnage )?{name}\b")).unwrap();
        row.is_match(&page.text)
    };
    let names = interface.0.keys().map(String::as_str);
    let unlisted: Vec<&str> = names
        .filter(|name| !["", "help"].contains(name) && !is_listed(name))
        .collect();
    assert_eq!(unlisted, [""; 0]);
}
