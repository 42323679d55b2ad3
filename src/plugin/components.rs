//! Finds a plugin's skills, commands and agents where Claude Code looks, under the ids that it gives them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::document::{Child, Field, Keep, children, file_name};
use super::manifest::{self, Manifest};
use super::{SKILL_FILE, component};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::plugin::{Component, ComponentKind, Plugin};

pub fn load(plugin: &mut Plugin, manifest: &Manifest) {
    let mut finder = Finder { plugin, seen: HashSet::new() };
    finder.skills(manifest);
    finder.commands_or_agents(ComponentKind::Command, "commands", manifest);
    finder.commands_or_agents(ComponentKind::Agent, "agents", manifest);
    finder.misplaced_skills();
}

struct Finder<'a> {
    plugin: &'a mut Plugin,
    /// Real paths, so that nothing loads twice and a loop of links ends.
    seen: HashSet<PathBuf>,
}

impl Finder<'_> {
    /// The manifest's paths add to `skills/`. With neither, the plugin's own folder may be the skill.
    fn skills(&mut self, manifest: &Manifest) {
        let root = self.plugin.root.clone();
        let mut folders: Vec<_> = Some(root.join("skills")).filter(|folder| folder.is_dir()).into_iter().collect();
        folders.extend(manifest.entries("skills").into_iter().filter_map(|entry| self.resolve(entry)));
        if folders.is_empty() && root.join(SKILL_FILE).exists() {
            folders.push(root);
        }
        for folder in folders {
            if folder.join(SKILL_FILE).exists() {
                self.add(ComponentKind::Skill, &folder.join(SKILL_FILE), |name| {
                    tidy(&name.map_or_else(|| file_name(&folder), str::to_owned))
                });
                continue;
            }
            for child in children(&folder).unwrap_or_default() {
                if child.is_dir && child.path.join(SKILL_FILE).exists() {
                    self.add(ComponentKind::Skill, &child.path.join(SKILL_FILE), |_| tidy(&child.name));
                }
            }
        }
    }

    /// The manifest's paths replace the default folder.
    fn commands_or_agents(&mut self, kind: ComponentKind, key: &str, manifest: &Manifest) {
        match manifest.get(key) {
            None => self.walk(kind, &self.plugin.root.join(key), ""),
            Some(named) if named.is_mapping() => named.fields().into_iter().for_each(|each| self.inline_command(each)),
            Some(paths) => {
                for path in paths.one_or_many() {
                    match self.resolve(path) {
                        Some(folder) if folder.is_dir() => self.walk(kind, &folder, ""),
                        Some(file) => self.add_file(kind, &file, ""),
                        None => {}
                    }
                }
            }
        }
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

    fn add_file(&mut self, kind: ComponentKind, file: &Path, prefix: &str) {
        let file_name = file_name(file);
        let stem = file_name.strip_suffix(".md").unwrap_or(&file_name);
        self.add(kind, file, |name| {
            format!("{prefix}{}", name.filter(|_| kind == ComponentKind::Agent).unwrap_or(stem))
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
            let component = component::read(kind, file, &mut self.plugin.problems);
            let short_id = short_id(component.name.as_deref());
            self.push(component, &short_id);
        }
    }

    fn push(&mut self, component: Component, short_id: &str) {
        self.plugin.components.push(Component { id: format!("{}:{short_id}", self.plugin.name), ..component });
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
                let help = match root.join("skills").join(SKILL_FILE).exists() {
                    true => {
                        format!("skills/{SKILL_FILE} hides every skill below it; move that file to a folder of its own")
                    }
                    false => format!("move it to skills/{folder}/{SKILL_FILE}"),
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

fn is_markdown(child: &Child) -> bool {
    !child.is_dir && child.name.to_ascii_lowercase().ends_with(".md")
}

fn tidy(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
}
