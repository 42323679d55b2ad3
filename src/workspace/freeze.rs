//! Turns what a walk found into a tree: reads what each run is to get a copy of, and links the rest.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use super::defining::{self, FileRole, FileRoles};
use super::tree::{FrozenFile, Item, Tree};
use super::walk::{SMALL_FILE_BYTES, Walked, WalkedFile, WalkedFolder, Weight, joined};
use crate::model::digest::Digest;
use crate::model::plugin::Plugin;
use crate::os::blobs::MAX_BLOB_BYTES;
use crate::os::files;
use crate::os::secrets::Secrets;

/// How much is copied besides the essential files. The lightest go first, so a repository's source is what is linked.
pub(super) const ROOM_FOR_OTHERS: Weight = Weight { bytes: 4 << 20, files: 500 };

/// Small essential files are always copied, and large ones up to this much.
const ROOM_FOR_LARGE_ESSENTIALS: u64 = 64 << 20;

/// A folder that a skill speaks of is copied whole up to this size, because the agent's searches skip links.
const LARGEST_SEARCHED_FOLDER: Weight = Weight { bytes: 32 << 20, files: 5_000 };

/// The tree of a plugin's folder, and the roles of the files that define it.
pub(super) fn freeze_plugin(plugin: &Plugin, found: &Walked, contents: &mut Contents) -> io::Result<(Tree, FileRoles)> {
    let leaves = found.leaves();
    let paths: Vec<&str> = leaves.keys().map(String::as_str).collect();
    let mut read = |path: &str| match leaves[path] {
        Walked::File(file) if file.version.size <= SMALL_FILE_BYTES => Some(contents.read(file).ok()?.text()),
        _ => None,
    };
    let roles = defining::roles(plugin, &paths, &mut read);
    let mut essential: BTreeSet<String> = roles.keys().cloned().collect();

    if let Walked::Folder(root) = found
        && !root.weight.fits_in(ROOM_FOR_OTHERS)
    {
        let components = roles.iter().filter(|(_, role)| **role == FileRole::Component);
        let prose: String = components.filter_map(|(path, _)| read(path)).collect();
        for (name, child) in &root.children {
            if child.weight().fits_in(LARGEST_SEARCHED_FOLDER) && defining::speaks_of(plugin, &prose, name) {
                essential.extend(child.leaves().keys().map(|leaf| joined(name, leaf)));
            }
        }
    }
    let mut freezer = Freezer::new(&plugin.root, contents);
    freezer.essential = essential;
    freezer.add("", found)?;
    Ok((freezer.tree, roles))
}

/// The contents that this scan and the one before it read, so that a save reads only what changed.
pub(super) struct Contents {
    secrets: Secrets,
    /// `private` says only whether the file holds a secret.
    this_scan: HashMap<Digest, FrozenFile>,
    last_scan: HashMap<Digest, FrozenFile>,
}

impl Contents {
    pub fn new() -> Self {
        Self { secrets: Secrets::of_this_process(), this_scan: HashMap::new(), last_scan: HashMap::new() }
    }

    pub fn end_scan(&mut self) {
        self.last_scan = std::mem::take(&mut self.this_scan);
    }

    pub fn read(&mut self, file: &WalkedFile) -> io::Result<FrozenFile> {
        let digest = file.version.digest;
        let frozen = match self.this_scan.get(&digest).or(self.last_scan.get(&digest)) {
            Some(known) => known.clone(),
            None => {
                let mut bytes = files::read(&file.real, MAX_BLOB_BYTES)?;
                // Leaves out what runs added to a log.
                if bytes.len() as u64 > file.version.size && file.version.starts(&bytes) {
                    bytes.truncate(file.version.size as usize);
                }
                FrozenFile { private: self.secrets.occur_in(&bytes), ..FrozenFile::new(bytes, false) }
            }
        };
        self.this_scan.insert(frozen.digest, frozen.clone());
        Ok(FrozenFile { executable: file.executable, private: frozen.private || file.private, ..frozen })
    }
}

pub(super) struct Freezer<'a> {
    contents: &'a mut Contents,
    /// The real folder that the tree stands for.
    root: &'a Path,
    /// The paths that are copied however much else there is.
    pub essential: BTreeSet<String>,
    /// A path to leave free for another tree.
    pub gap: Option<String>,
    room: Weight,
    room_for_large_essentials: u64,
    pub tree: Tree,
}

impl<'a> Freezer<'a> {
    pub fn new(root: &'a Path, contents: &'a mut Contents) -> Self {
        Self {
            contents,
            root,
            essential: BTreeSet::new(),
            gap: None,
            room: ROOM_FOR_OTHERS,
            room_for_large_essentials: ROOM_FOR_LARGE_ESSENTIALS,
            tree: Tree::default(),
        }
    }

    /// Puts what was found at `path` in the tree.
    pub fn add(&mut self, path: &str, found: &Walked) -> io::Result<()> {
        if self.gap.as_deref() == Some(path) {
            return Ok(());
        }
        let leads_to_gap = self.gap.as_ref().is_some_and(|gap| Path::new(gap).starts_with(path));
        let item = match found {
            // The other tree must not be written through a link.
            Walked::Linked(_) if leads_to_gap => return Ok(()),
            Walked::Linked(item) => item.clone(),
            Walked::Folder(folder) => {
                if leads_to_gap || self.must_copy(path, folder) || folder.weight.fits_in(self.room) {
                    return self.add_children(path, folder);
                }
                Item::Bulk { target: folder.real.clone(), stamp: found.digest() }
            }
            Walked::File(file) => {
                if self.take_room(path, found.weight()) {
                    return self.add_file(path, file);
                }
                Item::Bulk { target: file.real.clone(), stamp: found.digest() }
            }
        };
        self.tree.items.insert(path.to_owned(), item);
        Ok(())
    }

    fn add_children(&mut self, path: &str, folder: &WalkedFolder) -> io::Result<()> {
        if folder.children.is_empty() && !path.is_empty() {
            self.tree.items.insert(path.to_owned(), Item::EmptyFolder);
        }
        let mut children: Vec<_> = folder.children.iter().collect();
        children.sort_by_key(|(_, child)| child.weight());
        for (name, child) in children {
            self.add(&joined(path, name), child)?;
        }
        for (name, child) in &folder.uncounted {
            let item = match child {
                Walked::File(file) if file.version.size <= SMALL_FILE_BYTES => {
                    self.contents.read(file).ok().map(Item::File)
                }
                Walked::Folder(_) => Some(Item::EmptyFolder),
                _ => None,
            };
            if let Some(item) = item {
                self.tree.uncounted.insert(joined(path, name), item);
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &str, file: &WalkedFile) -> io::Result<()> {
        let frozen = match self.contents.read(file) {
            // Gone in the middle of a save, which brings another scan.
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            read => read.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", file.real.display())))?,
        };
        self.tree.items.insert(path.to_owned(), Item::File(frozen));
        if let Ok(target) = file.real.strip_prefix(self.root)
            && target != Path::new(path)
            && !path.ends_with(".md")
        {
            self.tree.links.insert(path.to_owned(), target.to_string_lossy().into_owned());
        }
        Ok(())
    }

    fn must_copy(&self, path: &str, folder: &WalkedFolder) -> bool {
        let inside = format!("{path}/");
        let holds_essential =
            self.essential.range(inside.clone()..).next().is_some_and(|next| next.starts_with(&inside));
        path.is_empty() || folder.children.is_empty() || folder.cannot_be_linked || holds_essential
    }

    /// Returns whether the file is to be copied.
    fn take_room(&mut self, path: &str, weight: Weight) -> bool {
        if !self.essential.contains(path) {
            let fits = weight.fits_in(self.room);
            if fits {
                self.room.bytes -= weight.bytes;
                self.room.files -= weight.files;
            }
            return fits;
        }
        if weight.bytes <= SMALL_FILE_BYTES {
            return true;
        }
        let fits = weight.bytes <= self.room_for_large_essentials;
        if fits {
            self.room_for_large_essentials -= weight.bytes;
        }
        fits
    }
}
