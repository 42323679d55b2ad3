//! The command that opens the user's editor at a place.

use std::ffi::OsString;
use std::path::Path;

use tokio::process::Command;

use crate::model::diagnostic::Place;

pub fn chosen() -> String {
    let set = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.trim().is_empty()));
    set.unwrap_or_else(|| "vi".to_owned())
}

/// The variable is a shell command, as it is for git. The path goes beside it as an argument, and is never parsed.
pub fn command(place: &Place) -> Command {
    let editor = chosen();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{editor} \"$@\""), "sh"]).args(arguments(&editor, place));
    command
}

/// An editor that is not known gets only the file.
fn arguments(editor: &str, place: &Place) -> Vec<OsString> {
    let program = shlex::Shlex::new(editor).next().unwrap_or_default();
    let file = place.file.as_os_str().to_owned();
    let mut positioned = file.clone();
    positioned.push(format!(":{}:{}", place.line, place.column));
    match Path::new(&program).file_stem().and_then(|name| name.to_str()).unwrap_or_default() {
        "vi" | "vim" | "nvim" | "gvim" | "mvim" | "nano" | "pico" | "emacs" | "emacsclient" | "kak" | "micro"
        | "joe" | "mg" | "ne" | "gedit" | "editor" => vec![format!("+{}", place.line).into(), file],
        "code" | "code-insiders" | "codium" | "cursor" | "windsurf" => vec!["--goto".into(), positioned],
        "hx" | "helix" | "subl" | "zed" | "zeditor" => vec![positioned],
        "idea" | "kate" | "mate" => vec!["--line".into(), place.line.to_string().into(), file],
        _ => vec![file],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_editor_is_told_the_line_in_its_own_way() {
        let place = Place { file: "/a b/$x.md".into(), line: 7, column: 3 };
        for (editor, expected) in [
            ("/usr/bin/nvim -u NONE", &["+7", "/a b/$x.md"][..]),
            ("'/My Apps/code' --wait", &["--goto", "/a b/$x.md:7:3"]),
            ("hx", &["/a b/$x.md:7:3"]),
            ("ed", &["/a b/$x.md"]),
        ] {
            assert_eq!(arguments(editor, &place), expected);
        }
    }
}
