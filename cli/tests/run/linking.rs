//! What the library asks of the system that loads it.

use crate::{Folder, succeeds};

fn readelf(flag: &str) -> String {
    let folder = Folder::new();
    succeeds(folder.plain("readelf").args(["--wide", flag, &folder.library()])).0
}

/// A function that fails this belongs in `preload/build.rs` or `preload/src/loader/glibc.rs`.
#[test]
fn the_library_needs_nothing_but_glibc_2_17() {
    let needed = readelf("--dynamic");
    assert!(!needed.contains("libgcc_s"), "{needed}");
    for library in ["libdl.so.2", "libm.so.6", "libpthread.so.0"] {
        assert!(needed.contains(library), "{needed}");
    }
    let symbols = readelf("--dyn-syms");
    let is_old = |version: &str| {
        let minor = version.strip_prefix("GLIBC_2.").and_then(|rest| rest.split('.').next());
        minor.is_some_and(|minor| minor.parse().is_ok_and(|minor: u32| minor <= 17))
    };
    let is_new = |word: &&str| word.split_once('@').is_some_and(|(_, version)| !is_old(version));
    assert_eq!(symbols.split_whitespace().filter(is_new).collect::<Vec<_>>(), [""; 0]);
    assert!(!symbols.contains("_Unwind_"), "{symbols}");
}

#[test]
fn the_library_takes_little_of_each_threads_stack_for_its_variables() {
    let segments = readelf("--segments");
    let row = segments.lines().find(|line| line.trim_start().starts_with("TLS")).unwrap();
    let size = row.split_whitespace().nth(5).unwrap().trim_start_matches("0x");
    assert!(u32::from_str_radix(size, 16).unwrap() <= 1024, "{row}");
}
