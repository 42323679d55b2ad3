//! A folder of files named by their contents.

use std::io;
use std::path::PathBuf;

use super::files;
use crate::model::digest::Digest;

/// The largest file of a plugin or case that is hashed.
pub const MAX_BLOB_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub struct Blobs {
    pub dir: PathBuf,
}

impl Blobs {
    pub fn path(&self, digest: Digest) -> PathBuf {
        self.dir.join(digest.to_string())
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.path(digest).exists()
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<Digest> {
        let digest = Digest::of_bytes(bytes);
        let is_whole = self.path(digest).metadata().is_ok_and(|present| present.len() == bytes.len() as u64);
        if !is_whole {
            files::write(&self.path(digest), bytes)?;
        }
        Ok(digest)
    }

    /// A damaged blob is an error, and is removed so that the next `put` can mend it.
    pub fn get(&self, digest: Digest) -> io::Result<Vec<u8>> {
        let bytes = files::read(&self.path(digest), MAX_BLOB_BYTES)?;
        if Digest::of_bytes(&bytes) != digest {
            std::fs::remove_file(self.path(digest))?;
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!("{} was damaged", self.path(digest).display()),
            ));
        }
        Ok(bytes)
    }
}
