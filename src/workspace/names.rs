//! What a file's name says about it: that it is litter, a backup, a script or a log.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// The names of litter, as patterns.
const LITTER: [&str; 12] = [
    r"\.git|\.idea|__pycache__|\.ipynb_checkpoints",
    // Vim and Kate
    r"4913|.*~|\..*\.(sw[a-px]|kate-swp)",
    // Emacs
    r"\.#.*|#.*#",
    // JetBrains, Chromium and GNOME
    r".*___jb_(tmp|old)___|.*\.crswap|\.goutputstream-.*",
    // Office programs
    r"~\$.*|\.~lock\..*#",
    // The drafts of atomic writes: ours, and Claude Code's
    r"\..*\.tmp|.*\.tmp\.\d+\.[0-9a-f]+",
    // Our labels of the judge's verdicts, which must neither reach a run nor outdate one
    r"judge-labels\.jsonl",
    // macOS
    r"\.DS_Store|\._.*|\.AppleDouble|\.localized|Icon\r",
    // Windows, also as WSL shows it
    r"(?i:thumbs\.db|ehthumbs\.db|desktop\.ini)|.*.Zone\.Identifier",
    // KDE
    r"\.directory",
    // Open files that were deleted on NFS or FUSE
    r"\.(nfs|fuse_hidden)[0-9a-f]{8,}",
    // Syncthing
    r"\.syncthing\..*|.*\.sync-conflict-.*",
];

/// What editors, file managers and other tools leave lying about, and git's folder. Runs never see it.
pub fn is_litter(name: &str) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("^(?:{})$", LITTER.join("|"))).expect("valid"));
    PATTERN.is_match(name)
}

/// The file that `name` would be a backup of. Such a name can also be a fixture's, so it takes that file to be sure.
pub(super) fn original_of(name: &str) -> Option<String> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let suffix = r"(?i:\.(bak|backup|old|orig|rej|save|swp|tmp)(\.?\d+)?|-e)$";
        let of_git_mergetool = r"_(BACKUP|BASE|LOCAL|REMOTE)_\d+";
        Regex::new(&format!("{suffix}|{of_git_mergetool}")).expect("valid")
    });
    let mark = MARK.find(name)?;
    if mark.start() == 0 { None } else { Some([&name[..mark.start()], &name[mark.end()..]].concat()) }
}

pub(super) fn is_script(path: &str) -> bool {
    let endings = "sh bash zsh fish ps1 py js mjs cjs jsx ts mts cts tsx rb pl pm php lua awk jq";
    has_ending(path, endings)
}

/// What a program keeps for itself: a log or a database.
pub(super) fn is_generated(path: &str) -> bool {
    has_ending(path, "log pid db db-wal db-shm db-journal sqlite sqlite3 sqlite-wal sqlite-shm sqlite-journal")
}

/// A log by its own name or its folder's, and nothing that people write by hand.
pub(super) fn is_log(path: &Path) -> bool {
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name_of(path);
    let folder = path.parent().map(name_of).unwrap_or_default();
    let says_so = name.split('.').any(|part| part.rsplit(['-', '_']).next() == Some("log"))
        || matches!(folder.trim_start_matches('.'), "log" | "logs" | "cache");
    says_so && !is_script(&name) && !has_ending(&name, "md yaml yml toml")
}

fn has_ending(path: &str, endings: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| endings.split(' ').any(|each| each.eq_ignore_ascii_case(ending)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn litter_is_known_by_its_name() {
        let litter = ".SKILL.md.swp .SKILL.md.swn .SKILL.md.un~ SKILL.md~ .#SKILL.md #SKILL.md# ._SKILL.md Thumbs.db \
                      SKILL.md:Zone.Identifier Desktop.ini SKILL.md.tmp.4711.1767225600000 ~$form.docx";
        for name in litter.split_whitespace() {
            assert!(is_litter(name), "{name}");
        }
        for name in ["SKILL.md", ".gitignore", ".mcp.json", "movie.swf", "_server.md", "#1.md", "data.tmp", "Icon"] {
            assert!(!is_litter(name), "{name}");
        }
    }

    #[test]
    fn a_log_is_known_by_its_name_or_its_folder() {
        for path in ["hook.log", "hook.log.1", "log", "LOG.txt", "audit-log.jsonl", "logs/1.json", ".cache/a"] {
            assert!(is_log(Path::new(path)), "{path}");
        }
        for path in ["log-levels.json", "catalog.txt", "log.sh", "logs/README.md", "logs/rules/a.txt"] {
            assert!(!is_log(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn a_backup_names_its_original() {
        for name in
            ["SKILL.md.bak", "SKILL.md.orig", "SKILL.md.save.1", "SKILL.md.BAK", "SKILL.md-e", "SKILL_BASE_4711.md"]
        {
            assert_eq!(original_of(name).as_deref(), Some("SKILL.md"), "{name}");
        }
        assert_eq!([original_of("SKILL.md"), original_of(".bak")], [None, None]);
    }
}
