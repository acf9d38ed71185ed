//! Many waits on one thread.
//!
//! Members are kept in order of their next poll. The first passes the time until its poll, is
//! polled, and takes its new place. One that is overdue thus comes before any that was added or
//! polled since, and none is starved.

mod queue;
mod watch;

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use crate::clock::micros;
use crate::completion::sealed::Backends;
use crate::control::Rest;
use crate::held::Held;
use crate::limits::Limits;
use crate::memory::Memory;
use crate::wait_loop::Thread;
use crate::{Error, Key, Waitable, Waiter};
use queue::Queue;
use watch::Watch;

/// Waits for the first, or for all, of many streams or events, on any contexts and devices.
///
/// Each member has an owner of your choice, such as an index, which comes back when it ends.
///
/// ```
/// use gpunap::{Set, Waiter};
/// # let stream = |_| gpunap::from_fn(|| true);
/// # let launch = |_| ();
///
/// let mut set = Set::new(Waiter::new());
/// for gpu in 0..4 {
///     launch(gpu);
///     set.insert(stream(gpu), gpu);
/// }
/// while let Some(finished) = set.wait_any()? {
///     match finished.result {
///         Ok(()) => println!("GPU {} is done", finished.owner),
///         Err(error) => println!("GPU {} failed: {error}", finished.owner),
///     }
/// }
/// # Ok::<(), gpunap::Error>(())
/// ```
pub struct Set<'a, T> {
    /// Indexed by the queue, and with the places of ended members listed in `vacant`.
    members: Vec<Option<Member<'a, T>>>,
    vacant: Vec<usize>,
    queue: Queue,
    /// Members that have ended, and have not been returned yet.
    finished: VecDeque<Finished<T>>,
    timeout: Option<Duration>,
    waiter: Waiter,
}

/// A member of a [`Set`] that has ended.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "the work may have failed"]
pub struct Finished<T> {
    /// What it was inserted with.
    pub owner: T,
    /// `Ok` if the work is done, and otherwise its fault.
    pub result: Result<(), Error>,
}

struct Member<'a, T> {
    owner: T,
    work: Held<'a>,
    watch: Watch,
}

impl<T> Member<'_, T> {
    /// Ends its wait, and returns its owner.
    fn end(
        mut self,
        now: f64,
        error: Option<&Error>,
        memory: &mut Memory,
        backends: &mut Backends,
    ) -> T {
        self.watch.end(now, memory, error);
        self.work.release(backends, false);
        self.owner
    }
}

impl<'a, T> Set<'a, T> {
    /// An empty set.
    pub fn new(waiter: Waiter) -> Self {
        Self {
            members: Vec::new(),
            vacant: Vec::new(),
            queue: Queue::default(),
            finished: VecDeque::new(),
            timeout: None,
            waiter,
        }
    }

    /// Adds work that has just been launched. For a stream, that is all work submitted so far.
    ///
    /// If it cannot be waited for, as during a capture, it ends at once with that error.
    pub fn insert(&mut self, work: impl Waitable + Send + 'a, owner: T) {
        self.add(work, owner, None);
    }

    /// Like [`insert`](Self::insert), with a key.
    pub fn insert_as<'k>(
        &mut self,
        work: impl Waitable + Send + 'a,
        owner: T,
        key: impl Into<Key<'k>>,
    ) {
        self.add(work, owner, Some(key.into()));
    }

    /// Waits for a member to end, and removes it. Returns `None` if the set is empty.
    ///
    /// # Errors
    /// [`Error::TimedOut`] or [`Error::Cancelled`], which leave the set as it was. A cancel comes
    /// first even if members are done, so that a busy set can be stopped. A member's fault is in its
    /// [`Finished`], and the others go on.
    pub fn wait_any(&mut self) -> Result<Option<Finished<T>>, Error> {
        self.wait_until(1).map(|()| self.finished.pop_front())
    }

    /// Waits for every member to end, and removes them all, in the order in which they were seen to.
    ///
    /// # Errors
    /// As for [`wait_any`](Self::wait_any). Members that had ended are kept for the next call.
    pub fn wait_all(&mut self) -> Result<Vec<Finished<T>>, Error> {
        self.wait_until(usize::MAX).map(|()| self.finished.drain(..).collect())
    }

    /// Makes each later call that waits give up with [`Error::TimedOut`] after this long.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// The owners of the members that have not been seen to end, in no particular order.
    pub fn running(&self) -> impl Iterator<Item = &T> {
        self.members.iter().flatten().map(|member| &member.owner)
    }

    /// Stops waiting for the running members that `is_given_up` picks, such as those of a hung GPU,
    /// and returns their owners. Their work goes on.
    pub fn give_up(&mut self, mut is_given_up: impl FnMut(&T) -> bool) -> Vec<T> {
        let picked: Vec<usize> = (0..self.members.len())
            .filter(|&index| {
                self.members[index].as_ref().is_some_and(|member| is_given_up(&member.owner))
            })
            .collect();
        let Waiter { clock, memory, backends, .. } = &mut self.waiter;
        let members = picked.iter().filter_map(|&index| self.members[index].take());
        let (now, error) = (micros(clock.now()), Some(&Error::Cancelled));
        let owners = members.map(|member| member.end(now, error, memory, backends)).collect();
        self.vacant.extend(picked);
        self.queue.retain(|index| self.members[index].is_some());
        owners
    }

    /// The waiter, for its [statistics](Waiter::stats) or a [canceller](Waiter::canceller).
    ///
    /// A sleep is counted under the key of the member that was due next.
    pub fn waiter(&self) -> &Waiter {
        &self.waiter
    }

    fn add(&mut self, work: impl Waitable + Send + 'a, owner: T, key: Option<Key<'_>>) {
        let launched = micros(self.waiter.mark().0);
        let work = match work.hold(&mut self.waiter.backends) {
            Ok(work) => work,
            Err(error) => return self.finished.push_back(Finished { owner, result: Err(error) }),
        };
        let key = self.waiter.memory.hold(key.unwrap_or_else(|| work.key()));
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.members.push(None);
            self.members.len() - 1
        });
        let watch = Watch::new(key, launched);
        self.members[index] = Some(Member { owner, work, watch });
        self.queue.push(launched, index);
    }

    /// Gives the members their turns until this many have ended, or none is left.
    fn wait_until(&mut self, count: usize) -> Result<(), Error> {
        let Waiter { clock, canceller, memory, backends, .. } = &mut self.waiter;
        let now = micros(clock.now());
        memory.caller_returned(now);
        let limits = Limits::new(canceller, self.timeout, now);
        let (mut thread, mut rest) = (Thread::new(clock.as_mut(), limits, now), Rest::default());
        // After a timeout each member gets a last poll, so that all really are still running.
        let mut last_polls: Option<(usize, Error)> = None;
        while self.finished.len() < count && !self.queue.is_empty() {
            last_polls = match last_polls {
                Some((0, error)) => return Err(error),
                Some((left, error)) => Some((left - 1, error)),
                None => match thread.check() {
                    Ok(()) => None,
                    Err(error @ Error::TimedOut { .. }) => {
                        Some((self.queue.make_all_due() - 1, error))
                    }
                    Err(error) => return Err(error),
                },
            };
            let Some((due, index)) = self.queue.first() else { break };
            // A sleep to the next tick may pass the turns of many. Only then are all looked at.
            let others = self.members.iter().flatten().take_while(|_| memory.has_coarse_timer());
            let wake_by = others.map(|member| member.watch.wake_by()).fold(f64::INFINITY, f64::min);
            let Some(Member { work, watch, .. }) = &mut self.members[index] else { break };
            let next = work.lend(backends, |work| {
                watch.turn(due, wake_by, work, &mut thread, &mut rest, memory)
            });
            self.queue.pop();
            if let Ok(Some(due)) = next {
                self.queue.push(due, index);
            } else if let Some(member) = self.members[index].take() {
                let owner = member.end(thread.polled, next.as_ref().err(), memory, backends);
                self.vacant.push(index);
                self.finished.push_back(Finished { owner, result: next.map(drop) });
            }
        }
        Ok(())
    }
}

impl<T> fmt::Debug for Set<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Set")
            .field("running", &self.running().count())
            .field("finished", &self.finished.len())
            .finish_non_exhaustive()
    }
}
