//! What the Bash sandbox must leave readable so that the programs on the user's `PATH` run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The folders on `PATH` that lie in a `closed` one, such as the home folder, the programs that they link to, and
/// what those need.
/// Nothing is opened that holds a closed folder or lies in a `private` one.
pub(super) fn programs_within(
    search_path: impl Iterator<Item = PathBuf>,
    closed: &[PathBuf],
    private: &[PathBuf],
) -> BTreeSet<PathBuf> {
    let may_open = |path: &Path| {
        let Ok(real) = path.canonicalize() else { return false };
        closed.iter().any(|dir| real.starts_with(dir))
            && !closed.iter().any(|dir| dir.starts_with(&real))
            && !private.iter().any(|dir| real.starts_with(dir))
    };
    let mut opened = BTreeSet::new();
    for folder in search_path.filter(|folder| may_open(folder)) {
        let links = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let programs = links.filter(|link| link.is_symlink() && link.is_file()).flat_map(|link| link.canonicalize());
        let mut needed = vec![folder.clone()];
        needed.extend(installed_beside(&folder));
        for program in programs {
            needed.extend(program.parent().map(virtual_environment).unwrap_or_default());
            needed.push(program);
        }
        for path in needed.into_iter().filter(|path| may_open(path)) {
            let Ok(real) = path.canonicalize() else { continue };
            if !opened.iter().any(|open| real.starts_with(open)) {
                opened.insert(real);
            }
        }
        opened.insert(folder);
    }
    opened
}

/// What the programs in a folder on `PATH` cannot run without.
fn installed_beside(folder: &Path) -> Vec<PathBuf> {
    let mut paths = virtual_environment(folder);
    // npm and npx are scripts in the packages that a Node version manager installs beside `bin`.
    paths.push(folder.with_file_name("lib").join("node_modules"));
    if folder.ends_with("shims") {
        // pyenv or rbenv, and what it has installed.
        paths.extend(["bin", "libexec", "versions", "version"].map(|name| folder.with_file_name(name)));
    }
    paths
}

/// If `bin` is that of a Python virtual environment, as pipx and uv make for each tool: its parts and its interpreter's.
fn virtual_environment(bin: &Path) -> Vec<PathBuf> {
    let config = bin.with_file_name("pyvenv.cfg");
    if !config.is_file() {
        return Vec::new();
    }
    let mut paths = vec![config, bin.to_owned()];
    // One that was made in a project's own folder shares `lib` with the project.
    let libraries = bin.with_file_name("lib").read_dir().into_iter().flatten().flatten();
    paths.extend(
        libraries.filter(|each| each.file_name().to_string_lossy().starts_with("python")).map(|each| each.path()),
    );
    if let Ok(interpreter) = bin.join("python").canonicalize()
        && let Some(folder) = interpreter.parent()
    {
        paths.extend([folder.to_owned(), folder.with_file_name("lib")]);
    }
    paths
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn programs_are_opened_and_nothing_around_them() {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        for folder in [".local/bin", "node/bin", "node/lib/node_modules", "tools", "work/evals/bin"] {
            fs::create_dir_all(home.join(folder)).unwrap();
        }
        for file in ["tools/gauge", "work/evals/answers"] {
            fs::write(home.join(file), "").unwrap();
            symlink(home.join(file), home.join(".local/bin").join(file.replace('/', "-"))).unwrap();
        }
        let search_path = ["/usr/bin", "", ".local/bin", "node/bin", "work", "work/evals/bin", "missing"];
        let evals = home.join("work/evals");

        let opened =
            programs_within(search_path.iter().map(|dir| home.join(dir)), &[home.clone(), evals.clone()], &[evals]);

        let expected = [".local/bin", "node/bin", "node/lib/node_modules", "tools/gauge"];
        assert_eq!(opened, expected.map(|path| home.join(path)).into());
    }
}
