//! Every relative link leads to a file, and to a heading in it.

use std::collections::{HashMap, HashSet};

use regex::Regex;
use walkdir::WalkDir;

use crate::support::manual::{Page, root};

fn relative_links(page: &Page) -> Vec<String> {
    let code = Regex::new(r"`[^`]*`").unwrap();
    let link = Regex::new(r#"\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"|(?m)^\[[^]]+\]: (\S+)"#);
    let prose = page.prose();
    let prose = code.replace_all(&prose, "");
    link.unwrap()
        .captures_iter(&prose)
        .map(|found| found.extract::<1>().1[0].to_owned())
        .filter(|target| !target.contains("://"))
        .collect()
}

/// As GitHub names them, where a repeated heading gets a number.
fn anchors(page: &Page) -> Vec<String> {
    let heading = Regex::new(r"(?m)^#+ (.*)$").unwrap();
    let mut seen: HashMap<String, usize> = HashMap::new();
    let mut anchors = Vec::new();
    for found in heading.captures_iter(&page.prose()) {
        let mut anchor = found[1].trim().to_lowercase().replace(' ', "-");
        anchor.retain(|c| c.is_alphanumeric() || "-_".contains(c));
        let earlier = seen.entry(anchor.clone()).or_default();
        if *earlier > 0 {
            anchor += &format!("-{earlier}");
        }
        *earlier += 1;
        anchors.push(anchor);
    }
    anchors
}

fn broken_links(page: &Page) -> Vec<String> {
    let leads_somewhere = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let has_anchor = |target: &Page| anchors(target).iter().any(|found| found == anchor);
        let path = page.path().parent().unwrap().join(file);
        match (file, anchor) {
            ("", _) => has_anchor(page),
            (_, "") => path.exists(),
            _ => path.is_file() && has_anchor(&Page::read(path.to_str().unwrap())),
        }
    };
    let links = relative_links(page).into_iter();
    links
        .filter(|link| !leads_somewhere(link))
        .map(|link| format!("{}: {link}", page.name))
        .collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let broken: Vec<String> = Page::all().iter().flat_map(broken_links).collect();
    assert!(broken.is_empty(), "\n{}", broken.join("\n"));
}

#[test]
fn a_link_to_nowhere_is_noticed() {
    let page = Page {
        name: "docs/new.md".into(),
        text: "# It's `new`\n[a](#its-new) [b](#old) [c](load.md#guards) [d](load.md#none)\n\
               ![e](none.svg) `[f](code.md)`\n```sh\n# old\n```\n"
            .into(),
    };
    let expected = ["#old", "load.md#none", "none.svg"].map(|link| format!("docs/new.md: {link}"));
    assert_eq!(broken_links(&page), expected);
}

#[test]
fn the_index_lists_every_page() {
    let index = Page::read("docs/README.md");
    let listed = relative_links(&index);
    let pages = Page::all();
    let unlisted: Vec<&str> = pages
        .iter()
        .filter(|page| page.name != index.name)
        .filter_map(|page| page.name.strip_prefix("docs/"))
        .filter(|name| !listed.iter().any(|link| link == name))
        .collect();
    assert_eq!(unlisted, [""; 0]);
}

#[test]
fn every_page_that_a_message_or_a_comment_names_exists() {
    let mention = Regex::new(r"docs/[\w-]+\.md").unwrap();
    let mut named = HashSet::new();
    for entry in WalkDir::new(root().join("src")) {
        let path = entry.unwrap().into_path();
        if path.extension() == Some("rs".as_ref()) {
            let code = std::fs::read_to_string(path).unwrap();
            let found = mention.find_iter(&code);
            named.extend(found.map(|name| name.as_str().to_owned()));
        }
    }
    assert!(!named.is_empty());
    named.retain(|name| !root().join(name).exists());
    assert_eq!(named, HashSet::new());
}
