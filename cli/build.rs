//! Builds the library that `gpunap run` preloads, for the binary to carry: `cargo install` copies
//! nothing but binaries. The wheel takes it from here too, with the Python package's own libraries.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rustc-check-cfg=cfg(has_preload)");
    for source in ["preload", "python/native", "report", "src", "Cargo.toml", "Cargo.lock"] {
        println!("cargo:rerun-if-changed=../{source}");
    }
    let target = env::var("TARGET")?;
    if !matches!(&*target, "x86_64-unknown-linux-gnu" | "aarch64-unknown-linux-gnu") {
        return Ok(());
    }
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    let library = build("preload", "preload", &target, &folder, gcc_in_place_of_zig(&target))?;
    println!("cargo:rustc-env=PRELOAD_LIBRARY={}", library.display());
    println!("cargo:rustc-cfg=has_preload");
    if env::var_os("CARGO_FEATURE_WHEEL").is_none() {
        return Ok(());
    }

    let python = build("python/native", "python", &target, &folder, None)?;
    fs::copy(python, folder.join("libgpunap_python.so"))?;
    let copy = folder.join("libgpunap_preload.so");
    fs::copy(&library, &copy)?;
    let driver = folder.join("driver-stub.so");
    link_empty(&driver, "libcuda.so.1", &[])?;
    link_empty(&folder.join("front1.so"), "gpunap-libcuda.so.1", &[&copy, &driver])?;
    link_empty(&folder.join("front0.so"), "gpunap-libcuda.so", &[&copy, &driver])
}

/// Builds the crate in a folder of the workspace, and gives the path of its library.
fn build(
    source: &str,
    name: &str,
    target: &str,
    folder: &Path,
    linker: Option<(String, String)>,
) -> Result<PathBuf, Box<dyn Error>> {
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--quiet", "--profile=preload", "--target", target])
        .arg(format!("--manifest-path=../{source}/Cargo.toml"))
        .arg("--target-dir")
        .arg(folder)
        // The outer build holds its folder's lock, and may be clippy's.
        .env("CARGO_BUILD_BUILD_DIR", folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .envs(linker)
        .status()?;
    if !status.success() {
        return Err(format!("{source} does not build").into());
    }
    Ok(folder.join(target).join(format!("preload/libgpunap_{name}.so")))
}

/// `pthread_cancel` unwinds through the library with GCC's unwinder. zig would link another, which then crashes.
/// The library's own build script keeps it to an old glibc.
fn gcc_in_place_of_zig(target: &str) -> Option<(String, String)> {
    let variable = format!("CARGO_TARGET_{}_LINKER", target.replace('-', "_").to_uppercase());
    let is_zig = env::var("RUSTC_LINKER").is_ok_and(|linker| linker.contains("zigcc"));
    is_zig.then(|| (variable, target.replace("-unknown", "") + "-gcc"))
}

/// Links a library that has only a name, which can be changed once it is loaded, and needs others.
fn link_empty(path: &Path, name: &str, needs: &[&Path]) -> Result<(), Box<dyn Error>> {
    let source = path.with_extension("c");
    fs::write(&source, "")?;
    let status = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-nostdlib", "-s", "-w", &format!("-Wl,-soname,{name}"), "-o"])
        .args([path, &source])
        .args(["-Wl,-z,norelro", "-Wl,--no-as-needed"])
        .args(needs)
        .status()?;
    if status.success() { Ok(()) } else { Err(format!("{name} does not link").into()) }
}
