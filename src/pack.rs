//! A plugin's release archive. The same files give the same bytes, on any machine and at any time.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::bytes::Regex;
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipArchive, ZipWriter};

use crate::model::plugin::Plugin;
use crate::model::suite::Suite;
use crate::os::blobs::MAX_BLOB_BYTES;
use crate::os::files;
use crate::plugin::MANIFEST;
use crate::workspace;

/// Files that exist to hold a credential.
static KEY_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let names =
        r"id_(rsa|dsa|ecdsa|ed25519)|\.(npmrc|netrc|pypirc|pgpass|htpasswd|git-credentials)|\.?credentials(\.json)?";
    let settings = r"\.claude/settings\.local\.json|\.(ssh|aws|gnupg)/.*";
    Regex::new(&format!(r"(?i)(^|/)({names}|{settings})$|\.(key|p12|pfx|ppk|jks|keystore)$")).expect("valid")
});

/// With a body, so that a page which only mentions the format is shipped. In JSON the line ends are escaped.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s-u)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.{0,200}?[A-Za-z0-9+/]{60}").expect("valid")
});

#[derive(Debug, PartialEq)]
pub struct Release {
    pub zip: Vec<u8>,
    pub files: usize,
    /// The files and whole folders that are not in it, apart from results and litter.
    pub left_out: Vec<String>,
}

impl Release {
    /// `outputs` are the reports and archives that our own commands wrote.
    pub fn of(suite: &Suite, outputs: &[PathBuf]) -> Result<Self> {
        let root = &suite.root;
        let plugin = plugin_of(suite)?;
        let mut candidates = workspace::shippable(root, &suite.eval_dirs)?;
        candidates.sort();

        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let mut shipped = Vec::new();
        for (name, path, executable) in candidates {
            let is_ours = outputs.iter().any(|output| path.starts_with(output)) || is_release_of(plugin, &path);
            if is_ours || KEY_FILE.is_match(name.as_bytes()) {
                continue;
            }
            let bytes =
                files::read(&path, MAX_BLOB_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
            if !PRIVATE_KEY.is_match(&bytes) {
                let options = SimpleFileOptions::default().last_modified_time(DateTime::default());
                zip.start_file(&name, options.unix_permissions(if executable { 0o755 } else { 0o644 }))?;
                zip.write_all(&bytes)?;
                shipped.push(path);
            }
        }
        let reached: HashSet<&Path> = shipped.iter().flat_map(|path| path.ancestors()).collect();
        let left_out = left_out(suite, &reached);
        if let Some(file) = loaded_files(plugin).find(|file| file.starts_with(root) && !reached.contains(file)) {
            bail!("{} is part of the plugin, but it holds a secret or git ignores it", file.display());
        }
        Ok(Self { zip: zip.finish()?.into_inner(), files: shipped.len(), left_out })
    }
}

fn plugin_of(suite: &Suite) -> Result<&Plugin> {
    let plugin = suite.plugins.iter().find(|plugin| plugin.root == suite.root && plugin.manifest.is_some());
    Ok(plugin.with_context(|| format!("{} has no {MANIFEST}, so it is no plugin", suite.root.display()))?)
}

/// `NAME-VERSION.zip`.
pub fn file_name(suite: &Suite) -> Result<String> {
    let plugin = plugin_of(suite)?;
    let version = plugin.version.as_ref().with_context(|| format!(r#"add "version": "0.1.0" to {MANIFEST}"#))?;
    let name = format!("{}-{version}.zip", plugin.name);
    let is_plain = !name.contains(|c: char| c == '/' || c.is_control()) && !name.starts_with('.');
    ensure!(is_plain, "{name:?} cannot be a file's name; change the name or version in {MANIFEST}");
    Ok(name)
}

/// Whether this is an archive that `pack` wrote. Those alone date the manifest at the start of zip's calendar.
pub fn is_own_archive(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let Ok(mut zip) = ZipArchive::new(file) else { return false };
    zip.by_name(MANIFEST).is_ok_and(|manifest| manifest.last_modified() == Some(DateTime::default()))
}

fn is_release_of(plugin: &Plugin, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let version = name.strip_prefix(&plugin.name).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".zip"));
    version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
}

/// The files that Claude Code reads at its start. Without one of them the archive is not the plugin that passed.
fn loaded_files(plugin: &Plugin) -> impl Iterator<Item = &Path> {
    let components = plugin.components.iter().map(|component| &component.place);
    let wiring = plugin.hooks.iter().map(|hook| &hook.place).chain(plugin.servers.iter().map(|server| &server.place));
    components.chain(wiring).map(|place| place.file.as_path()).chain(plugin.manifest.as_deref())
}

/// `reached` holds the shipped files and the folders above them.
fn left_out(suite: &Suite, reached: &HashSet<&Path>) -> Vec<String> {
    let is_results = |path: &Path| path.ends_with("results") && suite.eval_dirs.iter().any(|dir| path.starts_with(dir));
    let walk = WalkDir::new(&suite.root).min_depth(1).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| entry.path().parent().is_some_and(|folder| reached.contains(folder)));
    let entries = entries.flatten().filter(|entry| {
        let is_unremarkable = workspace::is_litter(&entry.file_name().to_string_lossy()) || is_results(entry.path());
        !is_unremarkable && !reached.contains(entry.path())
    });
    let name = |entry: walkdir::DirEntry| {
        let relative = entry.path().strip_prefix(&suite.root).unwrap_or(entry.path());
        format!("{}{}", relative.display(), if entry.file_type().is_dir() { "/" } else { "" })
    };
    entries.map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_files_are_known_by_name() {
        for name in ["id_rsa", "deploy/ID_ED25519", ".npmrc", "a/credentials.json", "tls/server.key", ".aws/config"] {
            assert!(KEY_FILE.is_match(name.as_bytes()), "{name}");
        }
        for name in ["id_rsa.pub", "docs/credentials.md", "monkey", "ca.pem", "keys.md"] {
            assert!(!KEY_FILE.is_match(name.as_bytes()), "{name}");
        }
    }

    #[test]
    fn a_private_key_is_known_by_its_body() {
        let (head, body) = (["-----BEGIN", "PRIVATE KEY-----"].join(" "), "A".repeat(64));
        assert!(PRIVATE_KEY.is_match(format!("{head}\r\n{body}").as_bytes()));
        assert!(PRIVATE_KEY.is_match(format!(r#"{{"private_key": "{head}\n{body}"}}"#).as_bytes()));
        assert!(!PRIVATE_KEY.is_match(format!("Look for `{head}` in the diff.").as_bytes()));
    }
}
