//! Lets a program that the CLI starts, such as a mock server or a hook, be answered by our main process: a helper
//! copies its standard streams to and from a Unix socket.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::path::{Path, PathBuf};

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::{HELPER_MARK, Helper};

pub type Connection = BufReader<UnixStream>;

pub struct Relay {
    listener: UnixListener,
    socket: PathBuf,
    helper: Helper,
}

impl Relay {
    pub fn listen(socket: PathBuf, helper: Helper) -> io::Result<Self> {
        Ok(Self { listener: UnixListener::bind(&socket)?, socket, helper })
    }

    /// The program and arguments that connect under `name`.
    pub fn argv(&self, name: &str) -> [String; 5] {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        [text(&self.helper.program), HELPER_MARK.into(), "relay".into(), text(&self.socket), name.into()]
    }

    pub async fn accept(&self) -> io::Result<(String, Connection)> {
        let mut connection = BufReader::new(self.listener.accept().await?.0);
        let mut name = String::new();
        connection.read_line(&mut name).await?;
        name.pop();
        Ok((name, connection))
    }
}

/// The helper's side.
pub(super) fn serve(socket: &OsStr, name: &OsStr) -> io::Result<()> {
    let mut upstream = std::os::unix::net::UnixStream::connect(socket)?;
    let mut downstream = upstream.try_clone()?;
    writeln!(upstream, "{}", name.display())?;
    std::thread::spawn(move || {
        let _ = pump(&mut io::stdin(), &mut upstream);
        upstream.shutdown(Shutdown::Write)
    });
    pump(&mut downstream, &mut io::stdout())
}

/// Takes `dyn` to keep `io::copy` from splicing, which locks a pipe while it waits and so stalls the pipe's reader.
fn pump(from: &mut dyn Read, to: &mut dyn Write) -> io::Result<()> {
    io::copy(from, to)?;
    to.flush()
}
