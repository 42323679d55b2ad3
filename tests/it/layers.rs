//! Imports point one way.

use std::fs;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::repository;

/// A module may import only from the rows below its own.
const LAYERS: [&[&str]; 12] = [
    &["cli"],
    &["tui", "headless"],
    &["demo", "report", "watch", "tune", "pack"],
    &["engine"],
    &["check"],
    &["grade", "store", "mock"],
    &["agent"],
    &["workspace"],
    &["suite"],
    &["plugin"],
    &["os"],
    &["model"],
];

/// Each source file's top module, path and text.
fn sources() -> impl Iterator<Item = (String, String, String)> {
    let files = WalkDir::new(repository("src")).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let source = |file: walkdir::DirEntry| {
        let path = file.path().strip_prefix(repository("src")).unwrap().to_string_lossy().into_owned();
        (path.split(['/', '.']).next().unwrap().to_owned(), path, fs::read_to_string(file.path()).unwrap())
    };
    files.map(source).filter(|(module, ..)| module != "lib" && module != "main")
}

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("give `{module}` a layer"))
}

#[test]
fn each_module_imports_only_from_below() {
    let import = Regex::new(r"\bcrate::(?:\{([^}]*)\}|(\w+))").unwrap();
    for (module, path, text) in sources() {
        let lists = import.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
        for imported in lists.flat_map(|list| list.split(',')).filter_map(|item| item.trim().split(':').next()) {
            assert!(imported == module || layer(imported) > layer(&module), "{path} imports {imported}");
        }
    }
}

#[test]
fn only_the_explorer_knows_the_terminal_and_the_model_does_no_io() {
    let terminal = Regex::new(r"\b(ratatui|crossterm)::").unwrap();
    let io = Regex::new(r"\b(fs|env|process|tokio)::|::now\(").unwrap();
    for (module, path, text) in sources() {
        assert!(module == "tui" || !terminal.is_match(&text), "{path} uses the terminal");
        assert!(module != "model" || !io.is_match(&text), "{path} does I/O");
    }
}
