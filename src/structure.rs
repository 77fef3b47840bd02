//! Tests that imports point down the layers, and that the files of a folder form no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const MAY_USE: [(&str, &[&str]); 12] = [
    ("php", &["client", "pool", "host", "stats", "session", "conn", "protocol", "sql", "config", "sys"]),
    ("client", &["pool", "host", "stats", "replication", "session", "conn", "protocol", "sql", "config", "sys"]),
    ("pool", &["host", "stats", "config", "sys"]),
    ("stats", &["sys"]),
    ("host", &["config", "sys"]),
    ("replication", &["session", "conn", "sql"]),
    ("session", &["protocol", "sql"]),
    ("conn", &["protocol", "config", "sys"]),
    ("protocol", &[]),
    ("sql", &[]),
    ("config", &[]),
    ("sys", &[]),
];

/// For each folder, which of its members import which.
type Imports = BTreeMap<PathBuf, BTreeSet<(String, String)>>;

/// Each path in the text that starts with `start`, with the braces of imports multiplied out.
fn paths<'a>(text: &'a str, start: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
    text.match_indices(start).filter(|(at, _)| !text[..*at].ends_with("::")).flat_map(|(at, _)| tree(&mut &text[at..]))
}

fn tree<'a>(text: &mut &'a str) -> Vec<Vec<&'a str>> {
    let mut eat = |mark| text.trim_start().strip_prefix(mark).map(|rest| *text = rest).is_some();
    if eat("{") {
        let mut all = tree(text);
        while let Some(rest) = text.trim_start().strip_prefix(',') {
            *text = rest;
            all.extend(tree(text));
        }
        *text = text.trim_start().trim_start_matches('}');
        return all;
    }
    let rest = text.trim_start();
    let (name, rest) = rest.split_at(rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(0));
    *text = rest.strip_prefix("::").unwrap_or(rest);
    let tails = if rest.starts_with("::") { tree(text) } else { vec![Vec::new()] };
    tails.into_iter().filter(|_| !name.is_empty()).map(|tail| [vec![name], tail].concat()).collect()
}

/// The member of the folder that defines the name.
fn owner(folder: &Path, name: &str) -> String {
    if folder.join(name).is_dir() || folder.join(name).with_extension("rs").is_file() {
        return name.into();
    }
    let text = fs::read_to_string(folder.join("mod.rs")).unwrap_or_default();
    let exports = text.split(" use ").skip(1).flat_map(|mut line| tree(&mut line));
    exports.into_iter().find(|path| path.last() == Some(&name)).map_or("mod", |path| path[0]).into()
}

fn collect(root: &Path, module: &[&str], imports: &mut Imports) {
    let folder = root.join(module.join("/"));
    for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own = [module, &[name]].concat();
        imports.entry(folder.clone()).or_default().extend((name != "mod").then(|| ("mod".into(), name.into())));
        if path.is_dir() {
            collect(root, &own, imports);
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let is_test = module.is_empty() || ["tests", "fake", "scripted"].contains(&name);
        for used in paths(code, "crate::").chain(paths(code, "super::")).filter(|_| !is_test) {
            let ups = used.iter().take_while(|part| **part == "super").count();
            let base = if ups == 0 { &[] } else { &own[..own.len() - ups - usize::from(name == "mod")] };
            let target = [base, &used[ups.max(1)..]].concat();
            let shared = own.iter().zip(&target).take_while(|(a, b)| a == b).count();
            let Some((from, to)) = own.get(shared).zip(target.get(shared)) else { continue };
            let parent = root.join(own[..shared].join("/"));
            let edge = (from.to_string(), owner(&parent, to));
            imports.entry(parent).or_default().extend((edge.0 != edge.1).then_some(edge));
        }
    }
}

fn imports() -> (PathBuf, Imports) {
    let (root, mut imports) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Imports::new());
    collect(&root, &[], &mut imports);
    (root, imports)
}

#[test]
fn imports_point_down_the_layers() {
    let (root, imports) = imports();
    assert!(imports[&root].contains(&("session".into(), "protocol".into())));
    for (from, to) in imports[&root].iter().filter(|(from, _)| from != "mod") {
        assert!(BTreeMap::from(MAY_USE)[from.as_str()].contains(&to.as_str()), "{from} uses {to}");
    }
}

#[test]
fn no_files_form_a_cycle() {
    for (folder, mut edges) in imports().1 {
        // Whatever imports nothing that is left can go, until only cycles and their importers stay.
        while let Some(edge) = edges.iter().find(|(_, to)| edges.iter().all(|(from, _)| from != to)).cloned() {
            edges.remove(&edge);
        }
        assert_eq!(edges, BTreeSet::new(), "in {}", folder.display());
    }
}
