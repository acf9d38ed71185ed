//! The preload library, which this binary carries, as a file that the loader can use.

use std::env;
use std::ffi::CString;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gpunap_protocol::without_signals;

use super::platforms;

const LIBRARY: &[u8] = include_bytes!(env!("PRELOAD_LIBRARY"));

const NAME: &str = "libgpunap_preload.so";

/// The library's file.
pub fn path() -> Result<PathBuf> {
    Ok(unpacked()?.join(NAME))
}

/// What to put in `LD_PRELOAD`, so that a child of any kind starts without a complaint.
pub fn entry() -> Result<PathBuf> {
    let folder = unpacked()?;
    let has_platforms = without_signals(|| platforms::lay_out(&folder, NAME)).unwrap_or(false);
    Ok(if has_platforms { folder.join("$PLATFORM").join(NAME) } else { folder.join(NAME) })
}

/// Unpacks it into the user's cache or, for a user who has none, the temporary folder.
fn unpacked() -> Result<PathBuf> {
    // SAFETY: the call takes nothing and cannot fail.
    let user = unsafe { libc::geteuid() };
    // A child of root's may change its user, and must then still be able to read the library.
    let is_shut =
        |folder: &Path| user == 0 && fs::metadata(folder).is_ok_and(|it| it.mode() & 1 == 0);
    let home = env::home_dir();
    let for_all = |cache: PathBuf| {
        let is_at_home = home.as_ref().is_some_and(|home| cache.starts_with(home));
        if is_at_home && cache.ancestors().any(is_shut) {
            "/var/cache/gpunap".into()
        } else {
            cache
        }
    };
    let caches = [
        env::var_os("XDG_CACHE_HOME").map(|cache| for_all(Path::new(&cache).join("gpunap"))),
        home.as_ref().map(|home| for_all(home.join(".cache/gpunap"))),
        Some(env::temp_dir().join(format!("gpunap-{user}"))),
    ];
    let mut problems = Vec::new();
    for folder in caches.into_iter().flatten().filter(|folder| folder.is_absolute()) {
        match unpack(&folder, user) {
            Ok(path) => return Ok(path),
            Err(error) => problems.push(format!("{}: {error}", folder.display())),
        }
    }
    bail!("no folder can hold gpunap's library ({}); set XDG_CACHE_HOME", problems.join("; "))
}

fn unpack(folder: &Path, user: u32) -> Result<PathBuf> {
    let name = folder.as_os_str().as_bytes();
    ensure!(!name.iter().any(|byte| b" :$".contains(byte)), "LD_PRELOAD cannot hold this path");
    platforms::make_folder(folder)?;
    // Whoever can change the folder chooses the code that the command runs.
    let found = fs::symlink_metadata(folder)?;
    ensure!(found.uid() == user && found.mode() & 0o022 == 0, "others can change it");
    ensure!(allows_code(name), "its file system is mounted noexec");

    // Each build has a name of its own, so that an upgrade leaves running programs alone.
    let mut hasher = DefaultHasher::new();
    hasher.write(LIBRARY);
    let own = folder.join(format!("{:016x}", hasher.finish()));
    without_signals(|| platforms::install(&own, NAME, LIBRARY)).context("cannot write there")?;
    Ok(own)
}

fn allows_code(folder: &[u8]) -> bool {
    // SAFETY: the path is terminated, and `statvfs` holds only integers.
    CString::new(folder).is_ok_and(|path| unsafe {
        let mut mount: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut mount) != 0 || mount.f_flag & libc::ST_NOEXEC == 0
    })
}
