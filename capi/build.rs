//! Gives the shared library the name that `install.sh` installs it under. It is never unloaded, since
//! the driver may still have an alarm to ring.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,libgpunap.so.0,-z,nodelete");
    }
}
