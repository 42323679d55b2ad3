//! Imports point one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex::Regex;
use walkdir::WalkDir;

use crate::support::repository;

/// A module may import only from the rows below its own.
const LAYERS: [&[&str]; 14] = [
    &["cli"],
    &["doctor"],
    &["tui", "headless"],
    &["demo", "report", "watch", "experiments", "pack"],
    &["view"],
    &["engine"],
    &["check"],
    &["grade", "store", "mock"],
    &["agent"],
    &["workspace", "conversations"],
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

/// The modules inside which no two parts may import each other, directly or through others, at any depth.
const WITHOUT_INNER_CYCLES: [&str; 3] = ["tui", "engine", "experiments"];

/// A module's path from the crate's root.
type ModulePath = Vec<String>;

fn module_path(file: &str) -> ModulePath {
    file.trim_end_matches(".rs").split('/').filter(|name| *name != "mod").map(str::to_owned).collect()
}

/// Each path of a use tree: `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn expand(tree: &str) -> Vec<String> {
    let Some((stem, list)) = tree.split_once('{') else {
        return tree.split_whitespace().next().map(str::to_owned).into_iter().collect();
    };
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    let items = list.trim_end().strip_suffix('}').unwrap().split(is_separator);
    items.flat_map(expand).map(|item| format!("{}{item}", stem.trim_start())).collect()
}

/// The full paths that a module names, outside its tests. A path into another crate comes out as one into the module.
fn paths_named(module: &[String], text: &str) -> Vec<ModulePath> {
    let code = text.split("#[cfg(test)]").next().unwrap();
    let named = Regex::new(r"(?m)^\s*(?:pub\S* )?use ([^;]+);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let resolve = |path: String| {
        let mut full = module.to_vec();
        for name in path.split("::") {
            match name {
                "crate" => full.clear(),
                "super" => full.truncate(full.len() - 1),
                "self" => {}
                _ => full.push(name.to_owned()),
            }
        }
        full
    };
    named.captures_iter(code).flat_map(|found| expand(found.extract::<1>().1[0])).map(resolve).collect()
}

/// For each module, the siblings that it or a module within it imports. `files` are paths below `src`, with their text.
fn sibling_imports(files: &[(String, String)]) -> BTreeMap<ModulePath, BTreeSet<ModulePath>> {
    let named: BTreeMap<_, _> =
        files.iter().map(|(file, text)| (module_path(file), paths_named(&module_path(file), text))).collect();
    // What a parent imports from one child and another child takes from the parent counts as the first child's.
    let origin = |path: &ModulePath| {
        let (name, parent) = path.split_last().unwrap();
        let mut imports = named.get(parent).into_iter().flatten();
        imports.find(|other| other.starts_with(parent) && other.last() == Some(name)).unwrap_or(path).clone()
    };
    let mut imports: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (module, paths) in &named {
        for path in paths.iter().map(origin) {
            let shared = module.iter().zip(&path).take_while(|(a, b)| a == b).count();
            if let (Some(from), Some(to)) = (module.get(..=shared), path.get(..=shared)) {
                imports.entry(from.to_vec()).or_default().insert(to.to_vec());
            }
        }
    }
    imports
}

/// The modules that are part of a cycle among siblings.
fn in_cycles(files: &[(String, String)]) -> Vec<String> {
    let imports = sibling_imports(files);
    let reaches_itself = |start: &&ModulePath| {
        let mut reached = BTreeSet::new();
        let mut pending = vec![*start];
        while let Some(module) = pending.pop() {
            pending.extend(imports.get(module).into_iter().flatten().filter(|next| reached.insert(*next)));
        }
        reached.contains(start)
    };
    imports.keys().filter(reaches_itself).map(|module| module.join("::")).collect()
}

#[test]
fn the_parts_of_a_module_form_no_cycle() {
    for top in WITHOUT_INNER_CYCLES {
        let files: Vec<_> =
            sources().filter(|(module, ..)| module == top).map(|(_, path, text)| (path, text)).collect();
        assert_eq!(in_cycles(&files), [""; 0], "these import each other");
    }
}

#[test]
fn a_cycle_is_found_however_its_imports_are_written() {
    let cycles = |import: &str| {
        let files = [
            ("top/mod.rs", "pub use self::a::A;"),
            ("top/a.rs", "use super::b::inner::B;"),
            ("top/b/inner.rs", import),
        ];
        in_cycles(&files.map(|(file, text)| (file.to_owned(), text.to_owned())))
    };
    for import in [
        "use crate::top::a::A;",
        "use crate::top::{\n    c,\n    a::{self, A as Other},\n};",
        "use crate::top::A;",
        "fn f() { super::super::a::g() }",
    ] {
        assert_eq!(cycles(import), ["top::a", "top::b"], "{import}");
    }
    assert_eq!(cycles("use crate::top::c::C;"), [""; 0]);
}
