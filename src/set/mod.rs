//! Many waits on one thread.
//!
//! Members are kept in order of their next poll. The first passes the time until its poll, is
//! polled, and takes its new place. One that is overdue thus comes before any that was added or
//! polled since, and none is starved.

mod queue;

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use crate::pending::{Call, Pending, Runner};
use crate::wait::{KeyRef, Start};
use crate::waitable::{Backends, Held};
use crate::{Error, Key, WaitOptions, Waitable, Waiter};
use queue::Queue;

/// Work that ends while the caller is away for longer than this is not counted late for that time.
const ABSENCE: f64 = 200.0;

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
    /// When the caller last left a call, and when it last came back after a long time.
    left: f64,
    back: f64,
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
    key: KeyRef,
    /// Absent if the work was done when it was inserted.
    pending: Option<Box<Pending>>,
}

impl<T> Member<'_, T> {
    /// Gives it a turn, which is a poll alone if it `is_hurried`. Returns when it next needs one, or
    /// `None` if the work is done.
    fn turn(
        &mut self,
        call: &mut Call<'_>,
        backends: &mut Backends,
        is_hurried: bool,
    ) -> Result<Option<f64>, Error> {
        let Some(pending) = &mut self.pending else { return Ok(None) };
        let step = if is_hurried { pending.hurry(call) } else { pending.next(call) };
        let is_done = self.work.lend(backends, |work| pending.take(step, work, call))?;
        Ok((!is_done).then(|| pending.due()))
    }

    /// Ends its wait, which was one of so many, and returns its owner.
    fn end(
        mut self,
        members: usize,
        error: Option<&Error>,
        runner: &mut Runner,
        backends: &mut Backends,
    ) -> T {
        if let Some(pending) = &mut self.pending {
            pending.end(runner, members, error);
        }
        runner.engine.release(self.key);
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
            left: 0.0,
            back: 0.0,
            waiter,
        }
    }

    /// Adds work that has just been launched. For a stream, that is all work submitted so far.
    ///
    /// If it cannot be waited for, as during a capture, it ends at once with that error.
    pub fn insert(&mut self, work: impl Waitable + Send + 'a, owner: T) {
        self.add(work, owner, WaitOptions::new());
    }

    /// Like [`insert`](Self::insert), with a key.
    pub fn insert_as<'k>(
        &mut self,
        work: impl Waitable + Send + 'a,
        owner: T,
        key: impl Into<Key<'k>>,
    ) {
        self.add(work, owner, WaitOptions::new().key(key));
    }

    /// Like [`insert`](Self::insert), with a [size](WaitOptions::work_size).
    pub fn insert_sized(&mut self, work: impl Waitable + Send + 'a, owner: T, work_size: u64) {
        self.add(work, owner, WaitOptions::new().work_size(work_size));
    }

    /// Like [`insert`](Self::insert), with a key and a [size](WaitOptions::work_size).
    pub fn insert_sized_as<'k>(
        &mut self,
        work: impl Waitable + Send + 'a,
        owner: T,
        key: impl Into<Key<'k>>,
        work_size: u64,
    ) {
        self.add(work, owner, WaitOptions::new().key(key).work_size(work_size));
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

    /// As [`Waiter::set_target`].
    ///
    /// # Errors
    /// [`Error::Setting`] if either is out of range.
    pub fn set_target(
        &mut self,
        latency: Option<Duration>,
        percentile: Option<f64>,
    ) -> Result<(), Error> {
        self.waiter.set_target(latency, percentile)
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
        let Waiter { runner, backends, .. } = &mut self.waiter;
        let members = picked.iter().filter_map(|&index| self.members[index].take());
        let owners = members
            .map(|member| member.end(1, Some(&Error::Cancelled), runner, backends))
            .collect();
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

    /// Gives back the waiter. The members are dropped, and their work goes on.
    pub fn into_waiter(mut self) -> Waiter {
        self.give_up(|_| true);
        self.waiter
    }

    fn add(&mut self, work: impl Waitable + Send + 'a, owner: T, options: WaitOptions<'_>) {
        let now = self.enter();
        let company = self.queue.len();
        let begun = self.waiter.hold(work, options, false).and_then(|(mut work, key)| {
            let Waiter { runner, backends, .. } = &mut self.waiter;
            let mut call = Call::new(runner, None, now);
            let pending = work.lend(backends, |work| {
                call.begin(work, Start { company, ..Start::new(key, now) }, now)
            })?;
            Ok((work, key, pending.map(Box::new)))
        });
        let (work, key, pending) = match begun {
            Ok(begun) => begun,
            Err(error) => return self.finished.push_back(Finished { owner, result: Err(error) }),
        };
        self.waiter.runner.engine.hold(key);
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.members.push(None);
            self.members.len() - 1
        });
        self.queue.push(pending.as_deref().map_or(now, Pending::due), index);
        self.members[index] = Some(Member { owner, work, key, pending });
        self.left = now;
    }

    fn enter(&mut self) -> f64 {
        let now = self.waiter.runner.enter();
        if now - self.left > ABSENCE {
            self.back = now;
        }
        now
    }

    /// Gives the members their turns until this many have ended, or none is left.
    fn wait_until(&mut self, count: usize) -> Result<(), Error> {
        let now = self.enter();
        let result = self.take_turns(count, now);
        self.left = self.waiter.runner.now();
        result
    }

    fn take_turns(&mut self, count: usize, now: f64) -> Result<(), Error> {
        let Self { members, queue, waiter: Waiter { runner, backends, .. }, .. } = self;
        let mut call = Call::new(runner, self.timeout, now);
        call.entered = self.back;
        let mut timed_out = None;
        while self.finished.len() < count && !queue.is_empty() {
            if !queue.is_hurried() {
                timed_out.take().map_or(Ok(()), Err)?;
                match call.check() {
                    // Each member gets a last poll, so that all really are still running.
                    Err(error @ Error::TimedOut { .. }) => {
                        timed_out = Some(error);
                        queue.hurry(|_| true);
                    }
                    result => result?,
                }
            }
            if call.runner.bell.take_ring() {
                let pending = |index: usize| members[index].as_ref()?.pending.as_deref();
                queue.hurry(|index| pending(index).is_some_and(Pending::has_rung));
            }
            let (running, is_hurried) = (queue.len(), queue.is_hurried());
            let Some(index) = queue.first() else { break };
            let Some(member) = &mut members[index] else { break };
            call.has_company = running > 1;
            let next = member.turn(&mut call, backends, is_hurried);
            queue.pop();
            if let Ok(Some(due)) = next {
                queue.push(due, index);
            } else if let Some(member) = members[index].take() {
                let owner = member.end(running, next.as_ref().err(), call.runner, backends);
                self.vacant.push(index);
                self.finished.push_back(Finished { owner, result: next.map(drop) });
            }
            // A sleep to the next tick is a chance to look at all, which then share the next.
            if std::mem::take(&mut call.has_slept) && call.runner.engine.host.sleeps.is_coarse() {
                queue.hurry(|other| other != index);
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
