//! The ping of a return: when it is written, and who waits for its answer.

use std::time::{Duration, Instant};

use super::connection::{Activity, Connection};
use crate::conn::channel::{Fault, Limit};
use crate::conn::error::{Error, Result};
use crate::protocol::{Command, Event};
use crate::sys::wait::Wait;

/// Once coroutines have sent a read behind so many pings in a row, each within this time, the next ping is written
/// together with the read that is expected. That saves a write, and a wake-up of the server.
const STREAK: u8 = 8;
const PROMPT: Duration = Duration::from_millis(1);

impl Connection {
    pub(super) fn push_ping(&mut self, command: Command) -> Result<()> {
        self.channel.push(command).map(|()| self.activity = Activity::Pinging(Instant::now()))
    }

    /// For a return's, which has just been queued.
    pub(super) fn postpone_ping_if_busy(&mut self) {
        // Under host_max it could not move to another process meanwhile.
        let may_wait = matches!(self.activity, Activity::Pinging(_)) && self.config.host_max.is_none();
        self.channel.is_postponed |= may_wait && self.prompt_reads >= STREAK && self.was_heard_recently();
    }

    /// Before a write: a ping's time runs from then.
    pub(super) fn end_postponement(&mut self) {
        if let (Activity::Pinging(sent), true) = (&mut self.activity, self.channel.is_postponed) {
            (*sent, self.channel.is_postponed) = (Instant::now(), false);
        }
    }

    pub(super) fn await_ping(&mut self, wait: &Wait) -> Result<()> {
        let Activity::Pinging(queued) = self.activity else { return Ok(()) };
        let is_prompt = self.channel.codec.unanswered() > 1 && !wait.scheduler.blocks() && queued.elapsed() < PROMPT;
        self.prompt_reads = if is_prompt { self.prompt_reads.saturating_add(1) } else { 0 };
        let deadline = if self.channel.is_postponed { Instant::now() } else { queued } + self.own_timeout();
        match self.channel.next(&Wait { deadline: Some(deadline), ..*wait }, Limit::HEAD) {
            // A change that it reports is the last borrower's, and it is too late for a reset.
            Ok(Event::Done(status)) if status.changes.is_empty() => {
                self.activity = Activity::None;
                Ok(())
            }
            Err(cancelled) if cancelled == Error::cancelled() => Err(cancelled),
            _ => {
                self.channel.fault = Some(Fault::PingFailed);
                Err(Error::gone_away())
            }
        }
    }
}
