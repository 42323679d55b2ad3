//! Finds a plugin's skills, commands and agents where Claude Code looks, under the ids that it gives them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::document::{Field, FolderEntry, Keep, children, file_name};
use super::manifest::{self, Manifest};
use super::{SKILL_FILE, component, project};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js::LocaleKey;
use crate::model::layout::Layout;
use crate::model::plugin::{Component, ComponentKind, ListingSection, Plugin};

/// Within each section of the listing, the components end up in the listing's order.
pub fn load(plugin: &mut Plugin, manifest: &Manifest) {
    let (root, layout) = (plugin.root.clone(), plugin.layout.clone());
    let mut finder = Finder { plugin, seen: HashSet::new(), section: ListingSection::ProjectSkills };
    match layout {
        Layout::Personal => finder.skills_in(&root),
        Layout::ProjectSkill => finder.add(ComponentKind::Skill, &root.join(SKILL_FILE), |_| file_name(&root)),
        Layout::Project => {
            finder.skills_in(&root.join("skills"));
            finder.section = ListingSection::ProjectCommands;
            finder.commands_and_agents(manifest);
            finder.misplaced_skills();
        }
        Layout::Folder | Layout::Entry(_) => {
            finder.section = ListingSection::PluginSkills;
            finder.plugin_skills(manifest);
            finder.section = ListingSection::PluginCommands;
            finder.commands_and_agents(manifest);
            // The other skills of a shared folder belong to other entries.
            if !manifest.lists_every_skill {
                finder.misplaced_skills();
            }
        }
    }
}

struct Finder<'a> {
    plugin: &'a mut Plugin,
    /// Real paths, so that nothing loads twice and a loop of links ends.
    seen: HashSet<PathBuf>,
    /// That of the components being found.
    section: ListingSection,
}

impl Finder<'_> {
    /// The manifest's paths add to `skills/`. With neither, the plugin's own folder may be the skill.
    fn plugin_skills(&mut self, manifest: &Manifest) {
        let root = self.plugin.root.clone();
        let default = root.join("skills");
        let mut folders: Vec<_> =
            manifest.entries("skills").into_iter().filter_map(|path| self.resolve(path)).collect();
        if manifest.lists_every_skill {
            // A run's copy has only the listed skills, and those in `skills/` are found there first.
            let is_default = |folder: &PathBuf| folder.parent() == Some(&default) && folder.join(SKILL_FILE).exists();
            let (in_default, others) = folders.into_iter().partition(is_default);
            self.skill_folders(in_default);
            folders = others;
        } else if default.is_dir() {
            folders.insert(0, default);
        } else if folders.is_empty() && root.join(SKILL_FILE).exists() {
            folders.push(root);
        }
        for folder in folders {
            if folder.join(SKILL_FILE).exists() {
                self.add(ComponentKind::Skill, &folder.join(SKILL_FILE), |name| {
                    tidy(&name.map_or_else(|| file_name(&folder), str::to_owned))
                });
            } else {
                self.skills_in(&folder);
            }
        }
    }

    fn skills_in(&mut self, folder: &Path) {
        let folders = children(folder).unwrap_or_default().into_iter().map(|child| child.path);
        self.skill_folders(folders.filter(|folder| folder.join(SKILL_FILE).exists()).collect());
    }

    /// Skills that are named after their folders.
    fn skill_folders(&mut self, mut folders: Vec<PathBuf>) {
        let has_prefix = self.section.has_prefix();
        let short_id = |folder: &Path| if has_prefix { tidy(&file_name(folder)) } else { file_name(folder) };
        folders.sort_by_cached_key(|folder| LocaleKey::of(&short_id(folder)));
        for folder in folders {
            self.add(ComponentKind::Skill, &folder.join(SKILL_FILE), |_| short_id(&folder));
        }
    }

    /// The manifest's paths replace the default folder, and a marketplace entry's add to either.
    fn commands_and_agents(&mut self, manifest: &Manifest) {
        for (kind, key) in [(ComponentKind::Command, "commands"), (ComponentKind::Agent, "agents")] {
            if manifest.own_field(key).is_none() {
                self.folder(kind, &self.plugin.root.join(key));
            }
            for entry in manifest.entries(key) {
                if entry.is_mapping() {
                    entry.fields().into_iter().for_each(|command| self.inline_command(command));
                    continue;
                }
                match self.resolve(entry) {
                    Some(folder) if folder.is_dir() => self.folder(kind, &folder),
                    Some(file) => self.add_file(kind, &file, ""),
                    None => {}
                }
            }
        }
    }

    /// Claude Code sorts the files by path, and then keeps each folder's together.
    fn folder(&mut self, kind: ComponentKind, folder: &Path) {
        let first = self.plugin.components.len();
        self.walk(kind, folder, "");
        let found = &mut self.plugin.components[first..];
        found.sort_by_cached_key(|component| LocaleKey::of(&component.place.file.to_string_lossy()));
        let folder_of = |component: &Component| component.place.file.with_file_name("");
        let folders: Vec<_> = found.iter().map(folder_of).collect();
        found.sort_by_cached_key(|component| {
            let own = folder_of(component);
            folders.iter().position(|folder| *folder == own)
        });
    }

    fn walk(&mut self, kind: ComponentKind, folder: &Path, prefix: &str) {
        if kind == ComponentKind::Command && !prefix.is_empty() && folder.join(SKILL_FILE).exists() {
            return self
                .add(ComponentKind::Skill, &folder.join(SKILL_FILE), |_| prefix.trim_end_matches(':').to_owned());
        }
        if !self.is_new(folder) {
            return;
        }
        for child in children(folder).unwrap_or_default() {
            if child.is_dir && child.name != "node_modules" {
                self.walk(kind, &child.path, &format!("{prefix}{}:", child.name));
            } else if is_markdown(&child) {
                self.add_file(kind, &child.path, prefix);
            }
        }
    }

    /// A command is named after its file, and an agent by its frontmatter.
    fn add_file(&mut self, kind: ComponentKind, file: &Path, prefix: &str) {
        let file_name = file_name(file);
        let stem = file_name.strip_suffix(".md").unwrap_or(&file_name);
        let has_prefix = self.section.has_prefix();
        self.add(kind, file, |name| match (kind, name) {
            (ComponentKind::Agent, Some(name)) if has_prefix => format!("{prefix}{name}"),
            (ComponentKind::Agent, Some(name)) => name.to_owned(),
            _ => format!("{prefix}{stem}"),
        });
    }

    fn inline_command(&mut self, entry: Field<'_>) {
        let source = entry.get("source").and_then(|source| self.resolve(source));
        let mut command = match (source, entry.get("content").and_then(Field::as_text)) {
            (Some(file), _) => component::read(ComponentKind::Command, &file, &mut Vec::new()),
            (None, Some(content)) => component::inline(content, entry.place()),
            (None, None) => return,
        };
        if let Some(description) = entry.get("description") {
            command = Component { description: description.text().ok(), listed: true, ..command };
        }
        self.push(command, entry.key);
    }

    /// `short_id` is given the frontmatter's `name`.
    fn add(&mut self, kind: ComponentKind, file: &Path, short_id: impl FnOnce(Option<&str>) -> String) {
        if self.is_new(file) {
            let read = if self.section.has_prefix() { component::read } else { project::read_component };
            let component = read(kind, file, &mut self.plugin.problems);
            let short_id = short_id(component.name.as_deref());
            self.push(component, &short_id);
        }
    }

    fn push(&mut self, component: Component, short_id: &str) {
        let section = self.section;
        let id = if section.has_prefix() { format!("{}:{short_id}", self.plugin.name) } else { short_id.to_owned() };
        self.plugin.components.push(Component { id, section, ..component });
    }

    fn is_new(&mut self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.seen.insert(real))
    }

    fn resolve(&mut self, entry: Field<'_>) -> Option<PathBuf> {
        self.plugin.problems.keep(manifest::resolve(&self.plugin.root, entry))
    }

    /// Files that read as skills, in the places where authors put them by mistake.
    fn misplaced_skills(&mut self) {
        let root = self.plugin.root.clone();
        let mut suspects = vec![root.join(SKILL_FILE)];
        for folder in ["skills", "Skills", "skill", ".claude-plugin/skills"] {
            self.suspects(&root.join(folder), 0, &mut suspects);
        }
        for file in suspects {
            if !self.is_new(&file) {
                continue;
            }
            let skill = component::read(ComponentKind::Skill, &file, &mut Vec::new());
            let is_named_skill = file_name(&file).eq_ignore_ascii_case(SKILL_FILE);
            if is_named_skill || skill.description.is_some() {
                let own_name = if is_named_skill {
                    file.parent().map(file_name)
                } else {
                    file.file_stem().map(|stem| file_name(stem.as_ref()))
                };
                let folder = tidy(&skill.name.or(own_name).unwrap_or_default());
                let help = if self.section.has_prefix() && root.join("skills").join(SKILL_FILE).exists() {
                    format!("skills/{SKILL_FILE} hides every skill below it; move that file to a folder of its own")
                } else {
                    format!("move it to skills/{folder}/{SKILL_FILE}")
                };
                let message = "Claude Code does not look for a skill here";
                self.plugin.problems.push(Diagnostic::warning(
                    Code::MisplacedSkill,
                    Place::start_of(file),
                    message,
                    help,
                ));
            }
        }
    }

    fn suspects(&self, folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
        // A skill's folder may hold anything, templates of other skills included.
        let is_loaded = folder.join(SKILL_FILE).canonicalize().is_ok_and(|real| self.seen.contains(&real));
        if depth > 0 && is_loaded {
            return;
        }
        for child in children(folder).unwrap_or_default() {
            let is_loose = depth == 0 && !is_loaded && is_markdown(&child);
            if child.is_dir && depth < 2 && !child.name.starts_with(['.', '_']) && child.name != "node_modules" {
                self.suspects(&child.path, depth + 1, found);
            } else if is_loose || child.name.eq_ignore_ascii_case(SKILL_FILE) {
                found.push(child.path);
            }
        }
    }
}

fn is_markdown(child: &FolderEntry) -> bool {
    !child.is_dir && child.name.to_ascii_lowercase().ends_with(".md")
}

fn tidy(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
}
