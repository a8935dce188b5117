//! The rules of docs/architecture.md that the compiler does not enforce.

use std::path::PathBuf;

use regex::Regex;
use walkdir::WalkDir;

/// From the top down. A module may import only from the layers below its own.
const LAYERS: [&[&str]; 12] = [
    &["cli"],
    &["tui"],
    &["demo"],
    &["ops"],
    &["pipeline"],
    &["source"],
    &["context"],
    &["lake", "warehouse", "slack", "log"],
    &["aws", "backoff"],
    &["config"],
    &["formats", "sql"],
    &["model"],
];

/// Each Rust file below `folder`, with its path from there.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(folder);
    let paths = WalkDir::new(&root)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let files: Vec<(PathBuf, String)> = paths
        .filter(|path| path.extension() == Some("rs".as_ref()))
        .map(|path| {
            let text = std::fs::read_to_string(&path).unwrap();
            (path.strip_prefix(&root).unwrap().to_owned(), text)
        })
        .collect();
    assert!(!files.is_empty());
    files
}

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

#[test]
fn no_module_imports_from_above_or_beside_itself() {
    // A group or a chain of `super` could hide an import from this test.
    let import = Regex::new(r"crate::(\w+|\{)|(?:super::)+(\w+)").unwrap();
    let mut upward = Vec::new();
    for (path, text) in sources("src") {
        let stem = path.with_extension("");
        let module = stem.iter().next().unwrap().to_str().unwrap();
        if module == "main" {
            continue;
        }
        let own = layer(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let depth = stem.iter().filter(|part| *part != "mod").count();
        for found in import.captures_iter(&text) {
            let reaches_root = found[0].matches("super::").count() >= depth;
            let Some(imported) = found.get(1).or(found.get(2).filter(|_| reaches_root)) else {
                continue;
            };
            let imported = imported.as_str();
            let is_upward = imported != module && layer(imported).is_some_and(|it| it <= own);
            if is_upward || imported == "{" {
                upward.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}

/// The console shows the same messages and has no flags. A hint gives a `Remedy` instead.
#[test]
fn only_the_command_line_names_a_flag_in_a_sentence() {
    let flag_in_words = Regex::new(r"[a-z,.:] `?--[a-z]").unwrap();
    let mut named = Vec::new();
    for (path, text) in sources("src") {
        if path.starts_with("cli") || path.ends_with("error/hint.rs") {
            continue;
        }
        let code = text
            .split("#[cfg(test)]\nmod tests")
            .next()
            .unwrap()
            .lines();
        let lines = code.filter(|line| !line.trim_start().starts_with("//"));
        named.extend(
            lines
                .filter(|line| flag_in_words.is_match(line))
                .map(|line| format!("{}: {line}", path.display())),
        );
    }
    assert_eq!(named, [""; 0]);
}

/// rustfmt leaves strings, comments and macros as they are.
#[test]
fn no_line_is_wider_than_100_columns() {
    let mut wide = Vec::new();
    for (path, text) in sources("src").into_iter().chain(sources("tests")) {
        let lines = text
            .lines()
            .zip(1..)
            .filter(|(line, _)| line.chars().count() > 100);
        wide.extend(lines.map(|(_, number)| format!("{}:{number}", path.display())));
    }
    assert_eq!(wide, [""; 0]);
}
