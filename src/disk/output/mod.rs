//! An output folder, and how a build is brought into it.

pub(crate) mod checkout;
pub(crate) mod destination;
pub(crate) mod masters;
pub(crate) mod stale;
pub(crate) mod write;
