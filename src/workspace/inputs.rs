//! The files that a case brings to its runs: its scaffold, history and added folders.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::scan::Scanner;
use super::tree::Tree;
use crate::model::case::Case;
use crate::model::digest::Digest;
use crate::model::suite::Suite;

const DEFINITIONS: [&str; 4] = ["prompt.md", "case.yaml", "graders", "mocks"];

#[derive(Debug, Default, PartialEq)]
pub struct Inputs {
    pub digest: Digest,
    /// The case's folder as it was. `None` if a copy would not do: the inputs reach outside it, or hold links.
    pub frozen: Option<Tree>,
}

/// Reads the inputs of one suite's cases, and what they share only once.
pub struct InputsReader<'a> {
    scanner: &'a mut Scanner,
    suite: &'a Suite,
    shared: HashMap<(PathBuf, bool), Digest>,
}

impl<'a> InputsReader<'a> {
    pub fn new(scanner: &'a mut Scanner, suite: &'a Suite) -> Self {
        Self { scanner, suite, shared: HashMap::new() }
    }

    pub fn read(&mut self, case: &Case) -> io::Result<Inputs> {
        let task = &case.task;
        let named: Vec<&String> = task.scaffold_script.iter().chain(&task.history_file).chain(&task.add_dirs).collect();
        if named.is_empty() || case.setup_fault.is_some() {
            return Ok(Inputs::default());
        }
        let dir = case.dir.canonicalize()?;
        let mut tree = self.scanner.scan(&dir, &is_results, &[])?;

        // A script can read anything, so go by what its text mentions.
        let mut scripts = String::new();
        let scaffold = task.scaffold_script.as_deref().map(|path| path.trim_start_matches("./"));
        for path in tree.items.keys().filter(|path| scaffold.is_some_and(|script| script == *path || is_script(path))) {
            scripts.extend(tree.text(path, &self.scanner.scratch.blobs)?);
        }
        tree.items.retain(|path, _| {
            let is_named = named.iter().any(|name| dir.join(path).starts_with(dir.join(name)));
            let definition = DEFINITIONS.iter().find(|name| Path::new(path).starts_with(name));
            is_named || (scaffold.is_some() && definition.is_none_or(|name| scripts.contains(name)))
        });

        if !climbs(&scripts) && !named.iter().any(|name| climbs(name) || name.starts_with('/')) {
            return Ok(Inputs { digest: tree.digest(), frozen: (!tree.lossy).then_some(tree) });
        }
        let mentions = named.iter().fold(scripts, |text, name| text + "\n" + name);
        Ok(Inputs { digest: Digest::of(&(tree.digest(), self.reachable(&dir, &mentions)?)), frozen: None })
    }

    /// What a script that leaves its case may read: the suite's fixtures, and whatever it names in a folder above
    /// it. Beyond the suite's root nothing is known, so such runs are reused only by this process.
    fn reachable(&mut self, case_dir: &Path, mentions: &str) -> io::Result<Vec<Digest>> {
        let Suite { root, eval_dirs, .. } = self.suite;
        let above = case_dir
            .ancestors()
            .filter(|folder| folder.starts_with(root) && !eval_dirs.iter().any(|dir| folder.starts_with(dir)));
        let mut places: Vec<PathBuf> =
            above.flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path()).collect();
        places.retain(|path| path.file_name().is_some_and(|name| mentions.contains(&*name.to_string_lossy())));
        places.extend(eval_dirs.iter().cloned());
        places.sort();
        places.dedup();
        let reads_definitions = DEFINITIONS.iter().any(|name| mentions.contains(name));
        let mut digests =
            places.into_iter().map(|place| self.shared(place, reads_definitions)).collect::<io::Result<Vec<_>>>()?;
        let depth = case_dir.strip_prefix(root).map_or(0, |below| below.components().count());
        if mentions.contains(&vec![".."; depth + 1].join("/")) || mentions.contains("rev-parse") {
            digests.push(Digest::of_bytes(self.scanner.scratch.dir().as_os_str().as_encoded_bytes()));
        }
        Ok(digests)
    }

    fn shared(&mut self, place: PathBuf, with_definitions: bool) -> io::Result<Digest> {
        let key = (place, with_definitions);
        if let Some(&digest) = self.shared.get(&key) {
            return Ok(digest);
        }
        let (place, parent) = (&key.0, key.0.parent().unwrap_or(&key.0));
        let defines = |path: &Path| {
            let in_case = || DEFINITIONS[..2].iter().any(|file| path.with_file_name(file).exists());
            let in_eval_dir = || self.suite.eval_dirs.iter().any(|dir| path.parent() == Some(dir));
            !with_definitions && DEFINITIONS.iter().any(|name| path.ends_with(name)) && (in_case() || in_eval_dir())
        };
        let skip = |path: &Path| (path.parent() == Some(parent) && path != place) || is_results(path) || defines(path);
        let digest = self.scanner.scan(parent, &skip, &[])?.digest();
        Ok(*self.shared.entry(key).or_insert(digest))
    }
}

/// Whether a script may reach above its own folder. A script starts in the workspace, so it can find the suite only
/// from its own path, and one step up from that is its folder.
fn climbs(text: &str) -> bool {
    let count = |ways: &[&str]| ways.iter().map(|way| text.matches(way).count()).sum::<usize>();
    count(&["../", "/..", " ..", "\"..\"", "'..'", "rev-parse", "parents[", "%/*/"]) > count(&[" ..."])
        || count(&["dirname", "%/", ".parent"]) > count(&["$0", "${0", "BASH_SOURCE", "__file__"])
}

fn is_script(path: &str) -> bool {
    [".sh", ".bash", ".py"].iter().any(|ending| path.ends_with(ending))
}

fn is_results(path: &Path) -> bool {
    path.ends_with("results") && path.join(".gitignore").exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_climbs_unless_it_plainly_stays_in_its_folder() {
        for (script, expected) in [
            (r#"echo copying ...; cp -R "$(dirname "$0")/files/." ."#, false),
            (r#"cp "${BASH_SOURCE[0]%/*}/a" ."#, false),
            (r#"cp "$(dirname "$0")/../common" ."#, true),
            (r#"D=$(dirname "$0"); cat "$(dirname "$D")/shared""#, true),
            (r#"cat "${0%/*/*}/shared""#, true),
            ("Path(__file__).parent.parent", true),
        ] {
            assert_eq!(climbs(script), expected, "{script}");
        }
    }
}
