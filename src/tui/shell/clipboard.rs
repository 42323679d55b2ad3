//! The clipboard of a Mac, whose Terminal.app ignores the escape sequence that other terminals copy by.

use std::io;
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Hands the text to `pbcopy`, if there is one. Over SSH that would fill the clipboard of the wrong machine.
pub fn copy(text: String) {
    if std::env::var_os("SSH_CONNECTION").is_none() {
        tokio::spawn(pbcopy(text));
    }
}

async fn pbcopy(text: String) -> io::Result<()> {
    let mut command = Command::new("pbcopy");
    // It takes its input's encoding from the locale.
    command.env("LC_ALL", "en_US.UTF-8").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn()?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(text.as_bytes()).await?;
    }
    child.wait().await?;
    Ok(())
}
