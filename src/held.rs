//! Work that is kept for later: by a pipeline, a set or a future.

use crate::completion::sealed::Backends;
use crate::{Completion, Error, Key};

/// It stands for the work as it was when taken, and can be polled from any thread.
pub enum Held<'a> {
    #[cfg(feature = "cuda")]
    Cuda(crate::cuda::Fence),
    Other(Box<dyn Completion + Send + 'a>),
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
impl Held<'_> {
    pub(crate) fn key(&self) -> Key<'_> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda(fence) => fence.key(),
            Self::Other(work) => work.key(),
        }
    }

    /// Sets up whatever polling needs, calls `act`, and puts everything back.
    pub(crate) fn lend<R>(
        &mut self,
        backends: &mut Backends,
        act: impl FnOnce(&mut dyn Completion) -> Result<R, Error>,
    ) -> Result<R, Error> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda(fence) => fence.lend(&mut backends.cuda, act),
            Self::Other(work) => act(work.as_mut()),
        }
    }

    /// Leaves what can be used again with the backend. The work must not be polled afterwards.
    pub(crate) fn release(&mut self, backends: &mut Backends, may_be_retried: bool) {
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda(fence) => fence.release(&mut backends.cuda, may_be_retried),
            Self::Other(_) => {}
        }
    }
}
