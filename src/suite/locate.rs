//! Turns a target as typed into a path. A name is looked up in Claude Code's list of installed plugins, and no other
//! file of the user's is opened.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::model::js;
use crate::model::text::ticked;
use crate::os::dirs;
use crate::os::files;
use crate::plugin::document::{MAX_FILE_BYTES, children};
use crate::plugin::{self, MANIFEST};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located {
    pub path: PathBuf,
    /// The target named an installed plugin.
    pub installed: bool,
}

/// A path that exists, or else an installed plugin's `name` or `name@marketplace`.
pub fn locate(target: &str) -> Result<Located> {
    if target.contains('/') || Path::new(target).exists() {
        return Ok(Located { path: target.into(), installed: false });
    }
    find_installed(target, &dirs::claude_config().map(|config| installed(&config)).unwrap_or_default())
}

fn find_installed(target: &str, installed: &[(String, PathBuf)]) -> Result<Located> {
    let is_named = |id: &str| id == target || id.rsplit_once('@').is_some_and(|(name, _)| name == target);
    let named: Vec<_> = installed.iter().filter(|(id, _)| is_named(id)).collect();
    match named[..] {
        [(_, path)] => Ok(Located { path: path.clone(), installed: true }),
        [] if installed.is_empty() => bail!("there is no folder `{target}`, and no plugin is installed"),
        [] => bail!(
            "there is no folder `{target}`; the installed plugins are {}",
            ticked(installed.iter().map(|(id, _)| id))
        ),
        _ => bail!("`{target}` names several plugins; choose one of {}", ticked(named.iter().map(|(id, _)| id))),
    }
}

/// Each plugin's `name@marketplace` and folder.
fn installed(config: &Path) -> Vec<(String, PathBuf)> {
    let json = |name: &str| -> Value {
        let bytes = files::read(&config.join("plugins").join(name), 16 * MAX_FILE_BYTES).unwrap_or_default();
        js::parse_json(&js::decode(&bytes)).unwrap_or_default()
    };
    let (list, marketplaces) = (json("installed_plugins.json"), json("known_marketplaces.json"));
    let from_marketplaces = list["plugins"].as_object().into_iter().flatten().filter_map(|(id, installs)| {
        let install = &installs[0];
        let source = &marketplaces[id.rsplit_once('@')?.1]["source"];
        // A plugin of a marketplace on this disk is read where its author edits it, not from the cached copy.
        let folder = source["path"].as_str().filter(|_| source["source"] == "directory");
        let in_place = folder.zip(install["entryDeclarations"]["relativeSource"].as_str());
        let in_place = in_place.map(|(folder, relative)| Path::new(folder).join(relative)).filter(|path| path.is_dir());
        Some((id.clone(), in_place.or_else(|| install["installPath"].as_str().map(PathBuf::from))?))
    });
    let skills = children(&config.join("skills")).unwrap_or_default().into_iter().map(|child| child.path);
    let from_skills = skills.filter(|folder| folder.join(MANIFEST).is_file());
    from_marketplaces
        .chain(from_skills.map(|folder| (format!("{}@skills-dir", plugin::load(&folder).name), folder)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn installed_plugins_are_found_by_name() {
        let home = tempfile::tempdir().unwrap();
        let config = home.path();
        let write = |path: &str, json: Value| files::write(&config.join(path), json.to_string()).unwrap();
        let install = |path| json!([{"installPath": path, "entryDeclarations": {"relativeSource": "./local"}}]);
        let plugins =
            json!({"a@disk": install("/cache/1"), "b@git": install("/cache/2"), "b@web": install("/cache/3")});
        write("plugins/installed_plugins.json", json!({"plugins": plugins}));
        write("plugins/known_marketplaces.json", json!({"disk": {"source": {"source": "directory", "path": config}}}));
        write("local/plugin.json", json!({}));
        write("skills/folder/.claude-plugin/plugin.json", json!({"name": "c"}));

        let find = |target| find_installed(target, &installed(config)).map(|found| found.path);
        assert_eq!(find("a").unwrap(), config.join("local"));
        assert_eq!(find("b@web").unwrap(), Path::new("/cache/3"));
        assert_eq!(find("c@skills-dir").unwrap(), config.join("skills/folder"));
        assert!(find("b").unwrap_err().to_string().contains("`b@git`, `b@web`"));
        assert!(find("folder").unwrap_err().to_string().contains("`c@skills-dir`"));
    }
}
