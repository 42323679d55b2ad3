//! The plugins that the user has installed in Claude Code. Only its two lists of them and its settings are opened.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::model::js;
use crate::model::layout::{Layout, MarketplaceEntry};
use crate::model::plugin::{Plugin, PluginId};
use crate::model::text::ticked;
use crate::os::{dirs, files};
use crate::plugin::document::{MAX_FILE_BYTES, children};
use crate::plugin::{self, MANIFEST};

/// What a target, as typed, stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located {
    pub path: PathBuf,
    /// Which of the folder's marketplace entries is meant.
    pub plugin: Option<PluginId>,
    /// The target named an installed plugin.
    pub installed: bool,
}

struct Installed {
    /// `name@marketplace`.
    id: String,
    folder: PathBuf,
    /// The user's copy of its marketplace.
    marketplace: Option<PathBuf>,
}

impl Installed {
    fn name(&self) -> &str {
        self.id.rsplit_once('@').map_or(&self.id, |(name, _)| name)
    }

    /// Its entry in the marketplace, with the installed folder as the source.
    fn entry(&self) -> Option<MarketplaceEntry> {
        let entries = plugin::marketplace_entries(self.marketplace.as_ref()?);
        let entry = entries.into_iter().find(|entry| entry.name == self.name())?;
        Some(MarketplaceEntry { source: Some(self.folder.clone()), ..entry })
    }

    fn layout(&self) -> Layout {
        self.entry().map_or(Layout::Folder, |entry| plugin::layout_of(entry, &self.folder))
    }
}

/// A path that exists, or else an installed plugin's `name` or `name@marketplace`.
pub fn locate(target: &str) -> Result<Located> {
    if target.contains('/') || Path::new(target).exists() {
        return Ok(Located { path: target.into(), plugin: None, installed: false });
    }
    find(target, &dirs::claude_config().map(|config| list(&config)).unwrap_or_default())
}

/// The entry of the plugin that is installed in this folder.
pub fn entry_at(folder: &Path) -> Option<MarketplaceEntry> {
    let config = dirs::claude_config().and_then(|config| config.canonicalize()).ok()?;
    if !folder.starts_with(&config) {
        return None;
    }
    list(&config).iter().find(|installed| installed.folder == folder)?.entry()
}

/// What Claude Code loads for this user in any folder: the enabled plugins, then the personal skills.
pub fn enabled(config: &Path) -> Vec<Plugin> {
    let settings = read_json(&config.join("settings.json"));
    let is_enabled = |installed: &Installed| {
        let by_default = installed.marketplace.is_none();
        settings["enabledPlugins"][&installed.id].as_bool().unwrap_or(by_default) && installed.folder.is_dir()
    };
    let installed = list(config).into_iter().filter(is_enabled);
    let mut plugins: Vec<_> = installed.map(|each| plugin::load_as(&each.folder, each.layout())).collect();
    let personal = plugin::load_as(&config.join("skills"), Layout::Personal);
    if !personal.components.is_empty() {
        plugins.push(personal);
    }
    plugins
}

fn find(target: &str, installed: &[Installed]) -> Result<Located> {
    let named: Vec<_> = installed.iter().filter(|each| each.id == target || each.name() == target).collect();
    match named[..] {
        [only] => {
            let plugin = match only.layout() {
                Layout::Entry(entry) => Some(PluginId::new(&only.folder, Some(&entry.name))),
                _ => None,
            };
            Ok(Located { path: only.folder.clone(), plugin, installed: true })
        }
        [] if installed.is_empty() => bail!("there is no folder `{target}`, and no plugin is installed"),
        [] => {
            let ids = ticked(installed.iter().map(|each| &each.id));
            bail!("there is no folder `{target}`; the installed plugins are {ids}")
        }
        _ => bail!("`{target}` names several plugins; choose one of {}", ticked(named.iter().map(|each| &each.id))),
    }
}

fn read_json(file: &Path) -> Value {
    let bytes = files::read(file, 16 * MAX_FILE_BYTES).unwrap_or_default();
    js::parse_json(&js::decode(&bytes)).unwrap_or_default()
}

fn list(config: &Path) -> Vec<Installed> {
    let plugins = read_json(&config.join("plugins/installed_plugins.json"));
    let marketplaces = read_json(&config.join("plugins/known_marketplaces.json"));
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);

    let mut found = Vec::new();
    for (id, installs) in plugins["plugins"].as_object().into_iter().flatten() {
        let (Some((_, name)), Some(cached)) = (id.rsplit_once('@'), installs[0]["installPath"].as_str()) else {
            continue;
        };
        let known = &marketplaces[name];
        let marketplace = known["installLocation"].as_str().or(known["source"]["path"].as_str()).map(PathBuf::from);
        let mut folder = PathBuf::from(cached);
        // A plugin of a marketplace on this disk is read where its author edits it, not from the cached copy.
        if known["source"]["source"] == "directory"
            && let Some(marketplace) = &marketplace
            && let Some(source) = installs[0]["entryDeclarations"]["relativeSource"].as_str()
            && marketplace.join(source).is_dir()
        {
            folder = marketplace.join(source);
        }
        let marketplace = marketplace.unwrap_or_else(|| config.join("plugins/marketplaces").join(name));
        found.push(Installed { id: id.clone(), folder: real(folder), marketplace: Some(real(marketplace)) });
    }
    for child in children(&config.join("skills")).unwrap_or_default() {
        if child.path.join(MANIFEST).is_file() {
            let id = format!("{}@skills-dir", plugin::load(&child.path).name);
            found.push(Installed { id, folder: real(child.path), marketplace: None });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn installed_plugins_are_found_by_name() {
        let home = tempfile::tempdir().unwrap();
        let config = &home.path().canonicalize().unwrap();
        let write = |path: &str, json: Value| files::write(&config.join(path), json.to_string()).unwrap();
        let install = |path| json!([{"installPath": path, "entryDeclarations": {"relativeSource": "./local"}}]);
        let plugins =
            json!({"a@disk": install("/cache/1"), "b@git": install("/cache/2"), "b@web": install("/cache/3")});
        write("plugins/installed_plugins.json", json!({"plugins": plugins}));
        write("plugins/known_marketplaces.json", json!({"disk": {"source": {"source": "directory", "path": config}}}));
        write("local/plugin.json", json!({}));
        write("skills/folder/.claude-plugin/plugin.json", json!({"name": "c"}));

        let find = |target| find(target, &list(config)).map(|found| found.path);
        assert_eq!(find("a").unwrap(), config.join("local"));
        assert_eq!(find("b@web").unwrap(), Path::new("/cache/3"));
        assert_eq!(find("c@skills-dir").unwrap(), config.join("skills/folder"));
        assert!(find("b").unwrap_err().to_string().contains("`b@git`, `b@web`"));
        assert!(find("folder").unwrap_err().to_string().contains("`c@skills-dir`"));
    }
}
