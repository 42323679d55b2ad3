//! The limit on open files. macOS starts a program with 256, too few for many runs at once or for watching folders.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// macOS refuses more, even where its hard limit says that there is none.
const WANTED: u64 = 10_240;

/// Raises the soft limit as far as is useful and allowed. If that fails, the limit stays as it was.
pub fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = WANTED.min(maximum.unwrap_or(WANTED));
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
