//! Running a command so that signals and its end look as they would without this process.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::witness::Witness;

/// What SIGPIPE was set to before Rust's runtime changed it.
static SIGPIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_start() {
        // The runtime would fill a standard stream that is closed, and the command would inherit that.
        // SAFETY: the path is terminated, and only a descriptor that was opened here is closed.
        unsafe {
            let open = || libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
            std::iter::repeat_with(open).find(|it| !(0..=2).contains(it)).map(|it| libc::close(it));
        }
        // SAFETY: ignoring a signal runs no code, and the runtime is about to do the same.
        SIGPIPE.store(unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) }, Relaxed);
    }
    note_start
};

/// Gives the command the SIGPIPE setting that this process was started with.
pub fn keep_signals(command: &mut Command) {
    // SAFETY: `signal` is safe after a fork, and a setting that came through `exec` is no handler.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGPIPE, SIGPIPE.load(Relaxed));
            Ok(())
        });
    }
}

/// Runs the command as a child, and passes on the signals that are sent to this process alone. Gives its id
/// and its end. If it cannot be started, this process's signals are as they were.
pub fn supervise(command: &mut Command, on_start: impl FnOnce()) -> io::Result<(u32, ExitStatus)> {
    // SAFETY: the sets and `siginfo_t` are plain data that the calls fill in, this process has one
    // thread, and the calls between fork and exec are safe there.
    unsafe {
        let (mut passed, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut passed);
        // A shell has to see this process stop with its job.
        for stop in [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU] {
            libc::sigdelset(&mut passed, stop);
        }
        libc::sigprocmask(libc::SIG_BLOCK, &passed, &mut before);
        // While it is ignored, a child leaves no status behind.
        let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let restore = move || {
            libc::signal(libc::SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
        };
        let witness = Witness::start().inspect_err(|_| restore())?;
        let forget = witness.forgetter().inspect_err(|_| restore())?;
        command.pre_exec(move || {
            // What the group was sent before this child existed still has to be passed on.
            forget();
            restore();
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
        let mut child = command.spawn().inspect_err(|_| restore())?;
        on_start();
        let id = child.id() as libc::pid_t;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok((child.id(), status));
            }
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let signal = libc::sigwaitinfo(&passed, &mut info);
            if signal <= 0 {
                continue;
            }
            // In this process's place, a command that makes a group of its own would still be in ours.
            let has_left = libc::getpgrp() == libc::getpid() && libc::getpgid(id) == id;
            let has_arrived = witness.also_got(signal, info.si_pid()) && !has_left;
            // The terminal's signals reach the child by themselves, except a session leader's hang-up.
            let is_from_a_process = info.si_code <= 0 && info.si_pid() != id;
            let is_ours_alone = signal == libc::SIGHUP && libc::getsid(0) == libc::getpid();
            if !has_arrived && (is_from_a_process || is_ours_alone) {
                libc::kill(id, signal);
            }
        }
    }
}

/// Whether a limit on processes, descriptors or memory is why a child did not start. The command alone may yet fit.
pub fn is_for_want_of_room(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE))
}

/// Dies of the signal that the child died of, or else returns its status.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: the set is plain data, and the default action runs no code of ours.
    unsafe {
        // The child's core dump is the one that matters.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set, null_mut());
    }
    // A container's first process cannot signal itself to death.
    ExitCode::from(128 + signal as u8)
}
