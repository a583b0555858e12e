//! How a driver tells a journal what happens.

use super::machine::Machine;
use super::options::BoxFuture;
use crate::{End, Error};

/// What has just happened to a machine.
#[cfg_attr(not(feature = "journal"), expect(dead_code))]
pub(crate) enum Happened<'a> {
    /// A reply was taken in. The conversation had this many messages before.
    Reply(usize),
    /// Stored messages were removed or changed.
    Edit,
    /// The call in this slot came to wait for a decision, was approved, is about to run, or was answered.
    Call(usize),
    End(&'a End),
    /// The end is on the disk, and the caller is about to get the report.
    Reported,
}

pub(crate) trait Recorder: Send {
    fn record(&mut self, machine: &Machine, happened: Happened);

    /// Completes once all that was recorded would outlast a loss of power.
    ///
    /// An urgent sync does not wait for a thread of the blocking pool.
    fn sync(&mut self, is_urgent: bool) -> BoxFuture<'static, Result<(), Error>>;
}
