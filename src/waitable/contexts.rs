//! A waiter's resources in each CUDA context that it has waited in.

use std::sync::Arc;

use cudarc::driver::CudaContext;

use crate::cuda::{Fence, Resources};

/// More contexts than any one machine has GPUs. Past that, the oldest one's resources go.
const MAX_CONTEXTS: usize = 32;

/// A cudarc context is kept alive for as long as our handles are in it.
#[derive(Default)]
pub(super) struct Contexts(Vec<(Resources, Option<Arc<CudaContext>>)>);

impl Contexts {
    fn place(&self, fence: &Fence) -> Option<usize> {
        self.0.iter().position(|entry| Some(entry.0.context()) == fence.context())
    }

    /// The resources in a fence's context, if there are any.
    pub fn of(&mut self, fence: &Fence) -> Option<&mut Resources> {
        self.place(fence).map(|place| &mut self.0[place].0)
    }

    /// The same, made if need be. There are none for a raw event, whose context the driver does not tell.
    pub fn keeping(
        &mut self,
        fence: &Fence,
        owner: Option<&Arc<CudaContext>>,
    ) -> Option<&mut Resources> {
        let place = self.place(fence).or_else(|| {
            let resources = fence.new_resources()?;
            if self.0.len() == MAX_CONTEXTS {
                self.0.remove(0);
            }
            self.0.push((resources, None));
            Some(self.0.len() - 1)
        })?;
        let (resources, kept) = &mut self.0[place];
        if kept.is_none() {
            *kept = owner.cloned();
        }
        Some(resources)
    }
}
