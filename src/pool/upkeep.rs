//! What a group does when nobody calls it: each run of its timer, and its end.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::backend::Backend;
use super::group::Group;
use super::member::Member;
use super::schedule;
use super::state::{Mode, State};
use super::timer::Activity;
use crate::config::Config;
use crate::stats::log;
use crate::stats::meter::Reason;

impl<B: Backend> Group<B> {
    pub fn new(config: Arc<Config>, backend: B, mode: Mode, shared_dir: &Path) -> Result<Arc<Self>, String> {
        Self::with_timer(Self::keep_up, config, backend, mode, shared_dir)
    }

    pub fn shut_down(self: &Arc<Self>) {
        self.update(|state| {
            state.mode = Mode::ShuttingDown;
            state.retire_all(Reason::Shutdown);
        });
        self.job(|group, scheduler| Member(group).collect_last_mail(scheduler));
    }

    fn keep_up(self: &Arc<Self>) -> Activity {
        self.state.lock().timer.activity = Activity::Running;
        let cap = self.state.lock().contention.cap.clone();
        if cap.is_some() {
            Member(self).attend();
        }
        let now = Instant::now();
        let has_password = self.lifecycle.backend.has_password();
        let has_leaks = self.update(|state| {
            state.has_password = has_password;
            state.visit_idle(now);
            state.timer.take_leaks(now)
        });
        if has_leaks {
            log::raise_alarm();
        }
        Member(self).open_on_demand(now);
        // With a connection that is idle or on its way back, two holders could wake each other for ever.
        let offers_none =
            |state: &State<B>| state.shares.counts.unused() == 0 || state.contention.lingers_until.is_some();
        if let Some(cap) = cap.filter(|_| offers_none(&self.state.lock())) {
            cap.ask_elsewhere();
        }
        // So that no connection arrives in a group that is leaving the cap.
        let _no_arrival = self.asking.lock();
        let mut _closed_outside_the_lock = None;
        self.update(|state| {
            let next = schedule::rest(state);
            if next == Activity::Stopped {
                _closed_outside_the_lock = Some(std::mem::take(&mut state.contention));
            }
            next
        })
    }
}
