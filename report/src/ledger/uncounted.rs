//! How a part of a job that cannot count in the job's ledger gets named in its report.
//!
//! The command that will print the report listens on an abstract socket, which any user can write to, and which goes
//! away with it. The socket's name is the last part of the ledger's address. The rest, which only the job knows, opens
//! each note.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use super::SharedLedger;

/// Tells the command at an address, if there is one, why this process is not counted. It never waits.
pub fn tell_uncounted(address: &str, command: &str, why: &str) {
    let Some((secret, name)) = address.split_once('@') else { return };
    let note = format!("{secret}process {} ({command}), which {why}", std::process::id());
    let _ = UnixDatagram::unbound().and_then(|socket| {
        socket.set_nonblocking(true)?;
        socket.send_to_addr(note.as_bytes(), &SocketAddr::from_abstract_name(name)?)
    });
}

/// Where the notes arrive.
pub struct Inbox {
    socket: UnixDatagram,
    secret: String,
    name: String,
}

impl Inbox {
    /// One for the job that counts in this ledger.
    ///
    /// # Errors
    /// If the system has no socket to give.
    pub fn open(ledger: &SharedLedger) -> io::Result<Self> {
        let name = format!("gpunap-{:x}", RandomState::new().hash_one(0));
        let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, secret: ledger.address(), name })
    }

    /// The ledger's address, for a job that is reported on.
    pub fn address(&self) -> String {
        format!("{}@{}", self.secret, self.name)
    }

    /// The notes so far. The system keeps from ten to a few hundred.
    pub fn read(&self) -> Vec<String> {
        let mut bytes = [0; 1024];
        let notes = std::iter::from_fn(|| {
            let length = self.socket.recv(&mut bytes).ok()?;
            Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
        });
        notes.take(1000).filter_map(|note| Some(note.strip_prefix(&self.secret)?.into())).collect()
    }
}
