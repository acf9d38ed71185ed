//! Compiles the stand-in driver under both of the names that programs look for.

use std::path::PathBuf;
use std::process::Command;
use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=driver");
    #[cfg(target_os = "linux")]
    {
        let folder = PathBuf::from(env::var("OUT_DIR")?);
        let status = Command::new(env::var("RUSTC")?)
            .args(["--edition=2024", "--crate-type=cdylib", "-O", "driver/main.rs"])
            .args(["-Clink-arg=-Wl,-soname,libcuda.so.1", "-o"])
            .arg(folder.join("libcuda.so.1"))
            .status()?;
        if !status.success() {
            return Err("the stand-in driver does not compile".into());
        }
        let _ = std::fs::remove_file(folder.join("libcuda.so"));
        std::os::unix::fs::symlink("libcuda.so.1", folder.join("libcuda.so"))?;
    }
    Ok(())
}
