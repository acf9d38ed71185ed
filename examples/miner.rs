//! Searches all nonces of Bitcoin's first block on the GPU, and checks each find on the CPU.
//!
//! `cargo run --release --example miner -- --wait gpunap|spin|block`

mod common;

use anyhow::{Result, ensure};
use clap::Parser;
use cudarc::driver::{LaunchConfig, PushKernelArg};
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
    /// Each step tries 2 to the power of this many nonces
    #[arg(long, default_value_t = 25, value_parser = clap::value_parser!(u32).range(20..=30))]
    batch: u32,
    /// How many times to search all nonces
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..=1 << 20))]
    passes: u64,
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
    let mut found = stream.alloc_zeros::<u32>(1)?;
    let mut waiting = Waiting::new(args.wait, &stream)?;
    let batch = 1_u32 << args.batch;
    let config =
        LaunchConfig { grid_dim: (batch / 256, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };

    let steps = args.passes << (32 - args.batch);
    let mut nonces = std::collections::BTreeSet::new();
    let meter = Meter::start();
    for step in 0..steps {
        let first = (step as u32).wrapping_mul(batch);
        let mut launch = stream.launch_builder(&search);
        // SAFETY: the kernel reads the job's 11 words, and writes at most the one of `found`.
        #[allow(unsafe_code)]
        unsafe { launch.arg(&job).arg(&first).arg(&mut found).launch(config) }?;
        // The wait comes before the copy, which would otherwise spin through the whole kernel.
        waiting.wait(&stream)?;
        nonces.extend(stream.clone_dtoh(&found)?.into_iter().filter(|&nonce| nonce != 0));
    }
    meter.print(steps, batch.into(), "H");

    for &nonce in &nonces {
        let hash = block_hash(&header, nonce);
        ensure!(hash.starts_with("00000000"), "the CPU rejects nonce {nonce}: {hash}");
        println!("nonce {nonce} gives {hash}");
    }
    ensure!(nonces.contains(&KNOWN_NONCE), "the known nonce {KNOWN_NONCE} was not found");
    waiting.print_stats();
    Ok(())
}
