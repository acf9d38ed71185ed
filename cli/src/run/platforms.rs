//! A file for each kind of program that can inherit `LD_PRELOAD`.
//!
//! A 32-bit program's loader complains of a 64-bit library. But glibc puts the processor's name in place of `$PLATFORM`
//! in a path, so that program can be given a library of its own, which is empty.

use std::ffi::CStr;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::Path;

/// The names that glibc gives this processor, of which the first is the kernel's. Then those for a 32-bit program,
/// and its machine's number.
const PLATFORMS: (&[&str], &[&str], u32) = if cfg!(target_arch = "x86_64") {
    (&["x86_64", "haswell", "xeon_phi"], &["i686", "i586"], 3)
} else {
    (&["aarch64"], &["v8l", "v7l"], 40)
};

/// Adds a folder for each name to the one that holds the library. Returns whether this system has such names.
pub fn lay_out(folder: &Path, library: &str) -> io::Result<bool> {
    let (wide, narrow, machine) = PLATFORMS;
    // SAFETY: the kernel gives null, or a terminated string that lasts.
    let own = unsafe {
        let name = libc::getauxval(libc::AT_PLATFORM) as *const libc::c_char;
        (!name.is_null()).then(|| CStr::from_ptr(name))
    };
    if own.is_none_or(|own| own.to_bytes() != wide[0].as_bytes()) {
        return Ok(false);
    }
    for name in wide {
        match symlink(".", folder.join(name)) {
            Err(error) if !folder.join(name).join(library).is_file() => return Err(error),
            _ => {}
        }
    }
    narrow
        .iter()
        .try_for_each(|name| install(&folder.join(name), library, &empty_library(machine)))?;
    Ok(true)
}

/// Root's folders are open to all whatever its umask, since a child of root's may change its user.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    // SAFETY: the calls take no pointers, and this process has one thread.
    let before = unsafe { (libc::geteuid() == 0).then(|| libc::umask(0)) };
    let made = DirBuilder::new().recursive(true).mode(0o755).create(folder);
    // SAFETY: as above.
    before.map(|mask| unsafe { libc::umask(mask) });
    made
}

/// Gives a file this content, in a way that leaves programs alone that have it loaded.
pub fn install(folder: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    let path = folder.join(name);
    if fs::read(&path).is_ok_and(|found| found == content) {
        return Ok(());
    }
    make_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    file.persist(path)?;
    Ok(())
}

/// The least 32-bit ELF library, as words. Some hold two half-words, of which the first is the lower.
fn empty_library(machine: u32) -> Vec<u8> {
    const DYNAMIC: u32 = 52 + 3 * 32;
    const SYMBOLS: u32 = DYNAMIC + 32;
    const SIZE: u32 = SYMBOLS + 16;
    const READ_WRITE: u32 = 6;
    let parts: [&[u32]; 7] = [
        &[u32::from_le_bytes(*b"\x7fELF"), 0x01_01_01, 0, 0],
        // A shared object, with three segments that are described after this header.
        &[3 | machine << 16, 1, 0, 52, 0, 0, 52 | 32 << 16, 3, 0],
        // The whole file, the dynamic section, and a stack that need not be executable.
        &[libc::PT_LOAD, 0, 0, 0, SIZE, SIZE, READ_WRITE, 1 << 16],
        &[libc::PT_DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC, 32, 32, READ_WRITE, 4],
        &[libc::PT_GNU_STACK, 0, 0, 0, 0, 0, READ_WRITE, 16],
        // Where the strings are, the symbols, and the size of one. The null symbol serves as both tables.
        &[5, SYMBOLS, 6, SYMBOLS, 11, 16, 0, 0],
        &[0; 4],
    ];
    parts.concat().into_iter().flat_map(u32::to_le_bytes).collect()
}
