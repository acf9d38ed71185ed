//! The current tokio runtime.

/// Makes something that needs one of the current tokio runtime's drivers. tokio panics if that is
/// switched off, and cannot be asked beforehand.
pub(super) fn in_runtime<T>(make: impl FnOnce() -> T) -> std::io::Result<T> {
    use std::io::Error;
    tokio::runtime::Handle::try_current().map_err(Error::other)?;
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(make))
        .map_err(|_| Error::other("the tokio runtime was built without `enable_all`"))
}
