//! Compiles the stand-in driver under both of the names that programs look for, and gives C
//! programs the tests' kernel.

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
            .args(["-Clink-arg=-Wl,-soname,libcuda.so.1,-Bsymbolic", "-o"])
            .arg(folder.join("libcuda.so.1"))
            .status()?;
        if !status.success() {
            return Err("the stand-in driver does not compile".into());
        }
        let ptx = include_bytes!("../sim/tests/kernels/task.ptx").map(|byte| format!("{byte},"));
        std::fs::write(folder.join("task.ptx.h"), ptx.concat() + "0")?;
        let _ = std::fs::remove_file(folder.join("libcuda.so"));
        std::os::unix::fs::symlink("libcuda.so.1", folder.join("libcuda.so"))?;
    }
    Ok(())
}
