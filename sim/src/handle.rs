//! The state that a simulation, its clock and its streams share.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::units::duration;
use crate::world::World;

#[derive(Clone)]
pub(crate) struct Handle(Arc<Mutex<World>>);

impl Handle {
    pub fn new(world: World) -> Self {
        Self(Arc::new(Mutex::new(world)))
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").field("now", &duration(self.world().now)).finish_non_exhaustive()
    }
}
