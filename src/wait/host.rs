//! What has been learned about the machine, and is shared by all keys.

use crate::control::{Blocks, Load, Sleeps};

pub(super) struct Host {
    pub sleeps: Sleeps,
    pub blocks: Blocks,
    pub load: Load,
}
