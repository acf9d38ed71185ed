//! Searches all nonces of Bitcoin's first block on the GPU, and checks each find on the CPU.
//!
//! `cargo run --release --example miner -- --wait gpunap|spin|block`

#![allow(unsafe_code)]

mod common;

use anyhow::{Result, ensure};
use clap::Parser;
use cudarc::driver::{CudaStream, LaunchConfig, PinnedHostSlice, PushKernelArg, sys};
use gpunap::{Pipeline, Waiter};
use sha2::{Digest, Sha256};

use common::{Meter, Waiting, Way};

/// The block's header without its nonce: version, previous block, Merkle root, time and target.
const HEADER: &str = "01000000\
    0000000000000000000000000000000000000000000000000000000000000000\
    3ba3edfd7a7b12b27ac72c3e67768f617fc81bc3888a51323a9fb8aa4b1e5e4a\
    29ab5f49ffff001d";
const KNOWN_NONCE: u32 = 2_083_236_893;

const SHA256_START: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

#[derive(Parser)]
struct Args {
    #[arg(long, value_enum, default_value = "gpunap")]
    wait: Way,
    /// How many launches gpunap keeps in flight. The other ways have one
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=256))]
    depth: u32,
    /// Each step tries 2 to the power of this many nonces
    #[arg(long, default_value_t = 25, value_parser = clap::value_parser!(u32).range(20..=30))]
    batch: u32,
    /// How many times to search all nonces
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..=1 << 20))]
    passes: u64,
}

/// A word of host memory in which the kernel leaves a nonce. An ordinary copy from the device would
/// wait for the next launch too.
type Found = PinnedHostSlice<u32>;

fn new_found(stream: &CudaStream) -> Result<Found> {
    // SAFETY: the word is set before it is read.
    let mut found =
        unsafe { stream.context().alloc_pinned_with_flags(1, sys::CU_MEMHOSTALLOC_DEVICEMAP) }?;
    found.as_mut_slice()?[0] = 0;
    Ok(found)
}

/// What is the same for every nonce: the hash state after 64 bytes, and the next three words.
fn job(header: &[u8]) -> Vec<u32> {
    let mut state = SHA256_START;
    let first_block: [u8; 64] = std::array::from_fn(|index| header[index]);
    sha2::compress256(&mut state, &[first_block.into()]);
    let rest = header[64..].as_chunks().0.iter().map(|&word| u32::from_be_bytes(word));
    state.into_iter().chain(rest).collect()
}

/// The block's hash, as it is usually written.
fn block_hash(header: &[u8], nonce: u32) -> String {
    let once = Sha256::new().chain_update(header).chain_update(nonce.to_le_bytes()).finalize();
    Sha256::digest(once).iter().rev().map(|byte| format!("{byte:02x}")).collect()
}

fn main() -> Result<()> {
    let args = Args::parse();
    let bytes = (0..HEADER.len()).step_by(2).map(|at| u8::from_str_radix(&HEADER[at..at + 2], 16));
    let header = bytes.collect::<Result<Vec<u8>, _>>()?;

    let (stream, search) = common::load(include_str!("kernels/miner.ptx"), "search")?;
    let job = stream.clone_htod(&job(&header))?;
    let batch = 1_u32 << args.batch;
    let config =
        LaunchConfig { grid_dim: (batch / 256, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    let launch = |step: u64, found: &mut Found| -> Result<()> {
        let (first, found) = ((step as u32).wrapping_mul(batch), found.as_mut_ptr()? as u64);
        let mut launch = stream.launch_builder(&search);
        // SAFETY: the kernel reads the job's 11 words, and writes at most the one of `found`.
        unsafe { launch.arg(&job).arg(&first).arg(&found).launch(config) }?;
        Ok(())
    };

    let steps = args.passes << (32 - args.batch);
    let mut nonces = std::collections::BTreeSet::new();
    let mut collect = |found: &Found| found.as_slice().map(|found| nonces.insert(found[0]));
    let mut slots = (0..args.depth).map(|_| new_found(&stream)).collect::<Result<Vec<_>>>()?;
    let meter = Meter::start();
    if let Way::Gpunap = args.wait {
        let mut pipeline = Pipeline::new(Waiter::new(), slots)?;
        for step in 0..steps {
            let mut slot = pipeline.next_slot()?;
            if slot.has_result() {
                collect(&slot)?;
            }
            launch(step, &mut slot)?;
            slot.launched(&stream)?;
        }
        while let Some(found) = pipeline.drain()? {
            collect(found)?;
        }
        meter.print(steps, batch.into(), "H");
        println!("\n{}\n", pipeline.waiter().stats());
    } else {
        let mut waiting = Waiting::new(args.wait, &stream)?;
        for step in 0..steps {
            launch(step, &mut slots[0])?;
            waiting.wait(&stream)?;
            collect(&slots[0])?;
        }
        meter.print(steps, batch.into(), "H");
    }

    nonces.remove(&0);
    for &nonce in &nonces {
        let hash = block_hash(&header, nonce);
        ensure!(hash.starts_with("00000000"), "the CPU rejects nonce {nonce}: {hash}");
        println!("nonce {nonce} gives {hash}");
    }
    ensure!(nonces.contains(&KNOWN_NONCE), "the known nonce {KNOWN_NONCE} was not found");
    Ok(())
}
