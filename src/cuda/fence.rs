//! A stream's work so far, or an event, to be polled later and from any thread.

use std::sync::Arc;
use std::thread::ThreadId;

use cudarc::driver::{CudaContext, CudaEvent};

use super::driver::{Driver, Handle};
use super::kit::Kits;
use super::work::{Target, Work};
use crate::{Completion, Error, Key};

pub struct Fence {
    driver: &'static Driver,
    key: Key<'static>,
    context: Option<Handle>,
    event: Handle,
    /// Whether the event came from a kit, and is ours to destroy.
    is_ours: bool,
    /// The thread whose own default stream this was.
    thread: Option<ThreadId>,
    owner: Option<Arc<CudaContext>>,
    /// An event that the user gave away.
    _given: Option<CudaEvent>,
}

impl Fence {
    /// This must run on the thread that launched, since the default streams' handles mean another
    /// stream on any other.
    pub(super) fn new(
        target: Target,
        owner: Option<&Arc<CudaContext>>,
        kits: &mut Kits,
    ) -> Result<Self, Error> {
        let driver = Driver::get()?;
        let context = target.context(driver, owner)?;
        let (Target::Stream(handle) | Target::Event(handle)) = target;
        let mut fence = Self {
            driver,
            key: target.key(context),
            context,
            event: handle,
            is_ours: false,
            thread: target.is_per_thread().then(|| std::thread::current().id()),
            owner: owner.cloned(),
            _given: None,
        };
        if let (Target::Stream(stream), Some(context)) = (target, context) {
            let _scope = driver.enter(Some(context))?;
            driver.refuse_capture(stream)?;
            (fence.event, fence.is_ours) = (kits.get(driver, context, owner).take_event()?, true);
            driver.record(fence.event, stream)?;
        }
        Ok(fence)
    }

    pub(super) fn keeping(mut self, event: CudaEvent) -> Self {
        self._given = Some(event);
        self
    }

    pub(crate) fn key(&self) -> Key<'_> {
        self.key
    }

    pub(crate) fn lend<R>(
        &self,
        kits: &mut Kits,
        act: impl FnOnce(&mut dyn Completion) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let Self { driver, key, .. } = *self;
        let _scope = driver.enter(self.context)?;
        let kit = self.context.map(|context| kits.get(driver, context, self.owner.as_ref()));
        let (polled, is_per_thread) = (Target::Event(self.event), self.thread.is_some());
        act(&mut Work { driver, key, is_per_thread, kit, polled, tail: Some(polled), timed: None })
    }

    /// Gives our event back for reuse.
    pub(crate) fn release(&mut self, kits: &mut Kits, may_be_retried: bool) {
        if let Some(kit) =
            self.context.filter(|_| self.is_ours).and_then(|context| kits.find(context))
        {
            kit.give_back(self.event, self.thread.filter(|_| may_be_retried));
            self.is_ours = false;
        }
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        if self.is_ours {
            let _scope = self.driver.enter(self.context);
            self.driver.drop_event(self.event);
        }
    }
}
