//! Builds the library that `gpunap run` preloads, for the binary to carry: `cargo install` copies
//! nothing but binaries.

use std::path::PathBuf;
use std::process::Command;
use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rustc-check-cfg=cfg(has_preload)");
    for source in ["preload", "src", "Cargo.toml", "Cargo.lock"] {
        println!("cargo:rerun-if-changed=../{source}");
    }
    let target = env::var("TARGET")?;
    if target != "x86_64-unknown-linux-gnu" {
        return Ok(());
    }
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--quiet", "--manifest-path=../preload/Cargo.toml", "--profile=preload"])
        .args(["--target", &target, "--target-dir"])
        .arg(&folder)
        // The outer build holds its folder's lock, and may be clippy's.
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the preload library does not build".into());
    }
    let library = folder.join(target).join("preload/libgpunap_preload.so");
    println!("cargo:rustc-env=PRELOAD_LIBRARY={}", library.display());
    println!("cargo:rustc-cfg=has_preload");
    Ok(())
}
