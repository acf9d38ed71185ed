//! Telling a signal to the whole process group from one to this process alone.
//!
//! The signal itself does not say. So an idle process stays in the group with every signal blocked,
//! and is asked whether it has the same one pending. Linux signals a group's newest member first, so
//! the witness has it by the time that this process does.

use std::ffi::c_char;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;

use libc::pid_t;

/// Asked in place of a signal's number: drop all that are pending.
const FORGET: i32 = 0;
/// The answer for a signal that is not pending.
const NOBODY: pid_t = -1;

pub struct Witness {
    id: pid_t,
    line: UnixStream,
}

impl Witness {
    /// # Safety
    /// This process must have one thread.
    pub unsafe fn start() -> io::Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        // SAFETY: with one thread, the child may run any code. It never returns from here.
        unsafe {
            match libc::fork() {
                ..0 => Err(io::Error::last_os_error()),
                0 => {
                    drop(line);
                    change_name();
                    let _ = answer(far_end);
                    libc::_exit(0)
                }
                id => Ok(Self { id, line }),
            }
        }
    }

    /// Whether it got this signal from this sender. Ask once for each signal that arrives.
    pub fn also_got(&self, signal: i32, sender: pid_t) -> bool {
        // SAFETY: `siginfo_t` is plain data, and the process is a child that has not been reaped.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.id as _, &mut info, libc::WSTOPPED | libc::WNOHANG);
            // It was stopped with the group, and only this process was continued.
            if info.si_pid() == self.id {
                libc::kill(self.id, libc::SIGCONT);
            }
        }
        ask(&self.line, signal).is_ok_and(|from| from == sender)
    }

    /// A function that makes it forget the signals so far, and that is safe after a fork.
    pub fn forgetter(&self) -> io::Result<impl Fn() + use<>> {
        let line = self.line.try_clone()?;
        Ok(move || drop(ask(&line, FORGET)))
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: the process is a child that has not been reaped.
        unsafe {
            libc::kill(self.id, libc::SIGKILL);
            libc::waitpid(self.id, null_mut(), 0);
        }
    }
}

fn ask(line: &UnixStream, signal: i32) -> io::Result<pid_t> {
    // If the witness has been killed, a plain write would raise a SIGPIPE, which would be passed on.
    let (bytes, flags) = (signal.to_ne_bytes(), libc::MSG_NOSIGNAL);
    // SAFETY: the call reads the bytes, and no more.
    match unsafe { libc::send(line.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), flags) } {
        ..0 => Err(io::Error::last_os_error()),
        _ => read_number(line),
    }
}

fn read_number(mut line: &UnixStream) -> io::Result<i32> {
    let mut bytes = [0; 4];
    line.read_exact(&mut bytes).map(|()| i32::from_ne_bytes(bytes))
}

/// Answers with the sender of each signal that is asked for, until the line closes.
fn answer(mut line: UnixStream) -> io::Result<()> {
    // SAFETY: the sets, the time and `siginfo_t` are plain data that the calls read or fill in.
    unsafe {
        let (mut all, mut one, mut info, at_once) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_BLOCK, &all, null_mut());
        loop {
            let signal = read_number(&line)?;
            while signal == FORGET && libc::sigtimedwait(&all, null_mut(), &at_once) > 0 {}
            libc::sigemptyset(&mut one);
            libc::sigaddset(&mut one, signal);
            let is_pending = libc::sigtimedwait(&one, &mut info, &at_once) > 0;
            let sender = if is_pending { libc::siginfo_t::si_pid(&info) } else { NOBODY };
            line.write_all(&sender.to_ne_bytes())?;
        }
    }
}

/// Otherwise a signal to every process named `gpunap` would look like one to the group.
///
/// # Safety
/// Nothing may use the process's arguments afterwards.
unsafe fn change_name() {
    unsafe extern "C" {
        static program_invocation_name: *mut c_char;
    }
    let length = std::env::args_os().map(|argument| argument.len() + 1).sum();
    // SAFETY: the name is terminated, and the kernel lays the arguments end to end from the first.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr());
        program_invocation_name.write_bytes(0, length);
    }
}
