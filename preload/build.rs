//! Links the library so that it loads on glibc 2.17 and without libgcc_s, wherever it was built.
//!
//! The linker ties each function to the newest version that the building machine has. So it is given
//! stubs in place of the libraries whose functions have moved or gained a version. They name no
//! versions, and the loader then takes whichever the running machine has. `src/loader/glibc.rs` supplies the
//! functions that an old glibc lacks altogether.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Each stub's file, the library that it stands for, and its functions.
const STUBS: [(&str, &str, &str); 3] = [
    // The last is the loader's own, but musl would refuse a library that names glibc's loader.
    ("libdl.so", "libdl.so.2", "dladdr dlclose dlerror dlinfo dlopen dlvsym __tls_get_addr"),
    // Functions of this one are in no other library, so none needs naming.
    ("libm.so", "libm.so.6", ""),
    (
        "libpthread.so",
        "libpthread.so.0",
        // The last row is of functions that are used only if they are there.
        "pthread_getspecific pthread_key_create pthread_key_delete pthread_once pthread_setspecific
         pthread_sigmask
         __pthread_key_create __cxa_thread_atexit_impl getrandom gettid statx",
    ),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=build.rs");
    if !matches!(&*env::var("TARGET")?, "x86_64-unknown-linux-gnu" | "aarch64-unknown-linux-gnu") {
        return Ok(());
    }
    let folder = env::var("OUT_DIR")?;
    let link = |argument: &str| println!("cargo:rustc-cdylib-link-arg={argument}");
    // The library's references to its own exports mean its own, whatever else defines them.
    link("-Wl,-Bsymbolic,-soname,libgpunap_preload.so");
    // The driver comes to call into it.
    link("-Wl,-z,nodelete");
    // See `src/loader/locals.rs`.
    if env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64" {
        link("-Wl,--wrap=__tls_get_addr");
    }
    link(&format!("-L{folder}"));
    link("-Wl,--no-as-needed");
    for (file, library, functions) in STUBS {
        let path = format!("{folder}/{file}");
        build_stub(Path::new(&path), library, functions)?;
        link(&path);
    }
    // A linker script, which turns Rust's request for the shared unwinder into one for the static.
    fs::write(format!("{folder}/libgcc_s.so"), "INPUT(-lgcc_eh)\n")?;
    Ok(())
}

fn build_stub(path: &Path, library: &str, functions: &str) -> Result<(), Box<dyn Error>> {
    let source = path.with_extension("c");
    let definitions = functions.split_whitespace().map(|name| format!("void {name}(void) {{}}\n"));
    fs::write(&source, definitions.collect::<String>())?;
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-nostdlib", "-fPIC", "-w", &format!("-Wl,-soname,{library}"), "-o"])
        .args([path, &source])
        .status()?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("the stub of {library} does not build").into())
    }
}
