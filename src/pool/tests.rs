use std::cell::{Cell, RefCell};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::census::Phase;
use super::fake::Event::{Closed, Opening};
use super::fake::{LIMIT, Login, Meanwhile, Rig};
use super::queue::Waiter;
use super::{BorrowError, Caller, Progress};
use crate::stats::meter::Reason;
use crate::sys::fork;
use crate::sys::wait::{Blocking, Interrupted, Scheduler, Signal, Until};

fn number(rig: &Rig) -> Result<usize, u16> {
    match rig.get() {
        Ok(entry) => Ok((entry.connection.number, rig.put(entry)).0),
        Err(BorrowError::Connect(error)) => Err(error),
        Err(other) => panic!("{other:?}"),
    }
}

/// Lets so many callers queue up in turn, runs `then`, and gives what each got in the order of service.
fn queued(rig: &Rig, count: usize, then: impl FnOnce()) -> Vec<(usize, Option<usize>)> {
    let ((joined, has_joined), (served, order)) = (mpsc::channel(), mpsc::channel());
    std::thread::scope(|scope| {
        for caller in 0..count {
            let (joined, served) = (Cell::new(Some(joined.clone())), served.clone());
            scope.spawn(move || {
                let announcing = Meanwhile(|until: Until| {
                    joined.take().inspect(|joined| joined.send(()).unwrap());
                    Blocking.wait(until)
                });
                let entry = rig.get_with(&announcing, LIMIT).ok();
                served.send((caller, entry.as_ref().map(|entry| entry.connection.number))).unwrap();
                entry.into_iter().for_each(|entry| rig.put(entry));
            });
            has_joined.recv_timeout(LIMIT).unwrap();
        }
        then();
    });
    order.try_iter().collect()
}

#[test]
fn waiters_are_served_in_order_whatever_the_cleanup() {
    for after_clean in [Progress::Done, Progress::Awaited, Progress::Stalled] {
        let rig = Rig::new(1, Vec::new());
        let mut held = rig.get().unwrap();
        held.connection.after_clean = after_clean;
        assert_eq!(queued(&rig, 5, || rig.put(held)), Vec::from_iter((0..5).map(|caller| (caller, Some(1)))));
        assert_eq!(rig.counts(), [1, 0, 0]);
    }
}

#[test]
fn the_connection_returned_last_is_lent_first() {
    let rig = Rig::new(3, Vec::new());
    let [first, second, third] = [(); 3].map(|()| rig.get().unwrap());
    [third, first, second].into_iter().for_each(|entry| rig.put(entry));
    assert_eq!([(); 3].map(|()| rig.get().unwrap()).map(|entry| entry.connection.number), [2, 1, 3]);
}

#[test]
fn a_grant_at_the_moment_of_the_timeout_wins_and_one_at_a_cancellation_is_passed_on() {
    for (why, expected) in [(Interrupted::TimedOut, Ok(1)), (Interrupted::Cancelled, Err(BorrowError::Cancelled))] {
        let rig = Rig::new(1, Vec::new());
        let held = RefCell::new(rig.get().ok());
        let racing = Meanwhile(|_: Until| {
            rig.put(held.take().unwrap());
            Err(why)
        });
        assert_eq!(rig.get_with(&racing, LIMIT).map(|entry| (entry.connection.number, rig.put(entry)).0), expected);
        assert_eq!((rig.counts(), number(&rig)), ([1, 0, 0], Ok(1)));
    }
}

#[test]
fn a_waiter_that_times_out_or_is_cancelled_leaves_the_queue() {
    let rig = Rig::new(1, Vec::new());
    let held = rig.get().unwrap();
    let ending = |why, timeout| rig.get_with(&Meanwhile(|_: Until| Err(why)), timeout).err().unwrap();
    assert_eq!(ending(Interrupted::TimedOut, LIMIT), BorrowError::TimedOut("1 of 1 in use, 1 waiting".into()));
    assert_eq!(ending(Interrupted::Cancelled, LIMIT), BorrowError::Cancelled);
    assert_eq!(
        ending(Interrupted::Cancelled, Duration::ZERO),
        BorrowError::TimedOut("1 of 1 in use, 0 waiting".into())
    );
    rig.put(held);
    assert_eq!(rig.counts(), [1, 0, 0]);
}

#[test]
fn a_login_that_outlasts_its_caller_serves_the_next() {
    let gate = Arc::new(Signal::default());
    let rig = Rig::new(1, vec![Login::Hangs(gate.clone())]);
    let leaving = Meanwhile(|_: Until| {
        assert_eq!(rig.events(), [Opening(1)]);
        Err(Interrupted::Cancelled)
    });
    assert!(rig.get_with(&leaving, LIMIT).is_err());
    gate.raise();
    assert_eq!(number(&rig), Ok(1));
}

#[test]
fn a_login_that_fails_or_panics_is_its_callers_error_and_costs_no_room() {
    let rig = Rig::new(1, vec![Login::Fails, Login::Panics, Login::Fails]);
    assert_eq!([(); 5].map(|()| number(&rig)), [Err(1045), Err(2000), Err(1045), Ok(4), Ok(4)]);
}

#[test]
fn a_login_that_hangs_holds_up_no_other() {
    let gate = Arc::new(Signal::default());
    let rig = Rig::new(2, vec![Login::Hangs(gate.clone())]);
    assert_eq!(queued(&rig, 2, || {}), [(0, Some(2)), (1, Some(2))]);
    gate.raise();
    assert_eq!(
        (
            rig.pool.warm(&Caller { waiter: Waiter::next(), scheduler: &Blocking, passwords: &|| Ok(None) }, 2),
            rig.counts()
        ),
        (Ok(()), [2, 0, 0])
    );
}

#[test]
fn a_connection_that_is_dead_or_panics_in_the_background_costs_no_room() {
    let rig = Rig::new(1, Vec::new());
    let mut dead = rig.get().unwrap();
    dead.connection.unfit = Some(Reason::Broken);
    rig.put(dead);
    let mut panicking = rig.get().unwrap();
    (panicking.connection.after_clean, panicking.connection.panics) = (Progress::Stalled, true);
    rig.put(panicking);
    // As when a panic on PHP's thread drops it.
    drop(rig.get().unwrap());
    assert_eq!(number(&rig), Ok(4));
    assert_eq!(rig.events(), [Opening(1), Closed(1), Opening(2), Closed(2), Opening(3), Closed(3), Opening(4)]);
}

#[test]
fn a_drain_closes_idle_connections_now_and_all_others_as_they_pass() {
    let gate = Arc::new(Signal::default());
    let rig = Rig::new(1, vec![Login::Hangs(gate.clone())]);
    let served = queued(&rig, 1, || {
        assert_eq!(rig.events(), [Opening(1)]);
        rig.pool.drain();
        gate.raise();
    });
    assert_eq!((served, rig.events()), (vec![(0, Some(2))], [Closed(1), Opening(2)]));
    rig.pool.drain();
    assert_eq!((rig.counts(), rig.events()), ([0, 0, 0], [Closed(2)]));
    let held = rig.get().unwrap();
    rig.pool.drain();
    assert_eq!(rig.counts(), [1, 1, 0]);
    rig.put(held);
    assert_eq!((number(&rig), rig.events()), (Ok(4), [Opening(3), Closed(3), Opening(4)]));
}

#[test]
fn timers_close_what_has_been_idle_too_long() {
    let rig = Rig::new(2, Vec::new());
    let ([old, young], now) = ([(); 2].map(|()| rig.get().unwrap()), Instant::now());
    rig.pool.give_back(old, Ok(()), now);
    rig.pool.give_back(young, Ok(()), now + Duration::from_secs(590));
    rig.pool.group.update(|state| state.visit_idle(now + Duration::from_secs(600)));
    assert_eq!((rig.events(), number(&rig)), ([Opening(1), Opening(2), Closed(1)], Ok(2)));
}

#[test]
fn a_keepalive_does_not_put_a_connection_ahead_of_one_used_since() {
    let rig = Rig::new(2, Vec::new());
    let ([old, young], now) = ([(); 2].map(|()| rig.get().unwrap()), Instant::now());
    rig.pool.give_back(old, Ok(()), now);
    rig.pool.give_back(young, Ok(()), now + Duration::from_secs(1));
    rig.pool.group.update(|state| {
        let [mut old, young] = state.idle.take_all().try_into().ok().unwrap();
        state.offer(young, now);
        state.shift(&mut old, Phase::Returning(now));
        state.offer(old, now);
    });
    assert_eq!(number(&rig), Ok(2));
}

#[test]
fn a_forked_child_knows_its_parents_pool_and_runs_one_of_its_own() {
    let rig = Rig::new(1, Vec::new());
    assert_eq!(number(&rig), Ok(1));
    let in_child = || {
        let own = Rig::new(1, vec![Login::Fails]);
        rig.pool.is_inherited() && !own.pool.is_inherited() && [number(&own), number(&own)] == [Err(1045), Ok(2)]
    };
    assert!(fork::holds_in_child(std::panic::AssertUnwindSafe(in_child)));
    assert_eq!((rig.pool.is_inherited(), number(&rig)), (false, Ok(1)));
}

#[test]
fn tenants_take_each_others_idle_connections_but_their_own_first() {
    let one = Rig::new(2, Vec::new());
    let other = one.tenant(1);
    assert_eq!([number(&one), number(&other)], [Ok(1), Ok(1)]);
    assert_eq!([one.counts(), other.counts()], [[0, 0, 0], [1, 0, 0]]);
    let held = other.get().unwrap();
    assert_eq!(number(&one), Ok(2));
    other.put(held);
    assert_eq!([number(&one), number(&other)], [Ok(2), Ok(1)]);
}

#[test]
fn a_tenant_at_its_max_waits_although_others_have_idle_connections() {
    let large = Rig::new(2, Vec::new());
    let small = large.tenant(1);
    let (held, spare) = (small.get().unwrap(), large.get().unwrap());
    assert_eq!(queued(&small, 2, || (large.put(spare), small.put(held)).0), [(0, Some(1)), (1, Some(1))]);
    assert_eq!([small.counts(), large.counts()], [[1, 0, 0]; 2]);
}

#[test]
fn a_tenant_whose_connection_has_closed_gets_anothers_without_a_login() {
    let large = Rig::new(2, Vec::new());
    let small = large.tenant(1);
    let (mut held, spare) = (small.get().unwrap(), large.get().unwrap());
    large.put(spare);
    (held.connection.after_clean, held.connection.unfit) = (Progress::Stalled, Some(Reason::Broken));
    assert_eq!(queued(&small, 1, || small.put(held)), [(0, Some(2))]);
    assert_eq!(small.events(), [Opening(1), Opening(2), Closed(1)]);
}

#[test]
fn a_login_serves_the_tenant_that_it_was_for_and_so_does_its_error() {
    let gate = Arc::new(Signal::default());
    let slow = Rig::new(2, vec![Login::Hangs(gate.clone()), Login::Fails]);
    let other = slow.tenant(1);
    let served = queued(&slow, 1, || {
        assert_eq!((slow.events(), number(&other)), ([Opening(1)], Err(1045)));
        let held = other.get().unwrap();
        gate.raise();
        assert_eq!(
            (
                held.connection.number,
                slow.pool.warm(&Caller { waiter: Waiter::next(), scheduler: &Blocking, passwords: &|| Ok(None) }, 1)
            ),
            (3, Ok(()))
        );
        other.put(held);
    });
    assert_eq!(served, [(0, Some(1))]);
}
