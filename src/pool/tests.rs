use std::cell::RefCell;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::counts::Phase;
use super::fake::Event::{Arrived, Closed, Opening, Unparked};
use super::fake::{ACCOUNT_LIMIT, Connection, LIMIT, Login, Meanwhile, OF_THE_POOL, OTHER_SERVER, REFUSED};
use super::fake::{Rig, caller, eventually};
use super::housekeeper::Housekeeper;
use super::need::{MOST_MISSES, Need};
use super::{BorrowError, Caller, Guard, Mobility, Progress, finish_jobs};
use crate::host::cap::Cap;
use crate::host::fingerprint::Fingerprint;
use crate::host::handover::HandOver;
use crate::host::wish::Wish;
use crate::stats::meter::Reason;
use crate::sys::clock::to_clock;
use crate::sys::fork;
use crate::sys::thread::ThreadId;
use crate::sys::wait::{self, Blocking, Interest, Interrupted, Scheduler, Signal, Until};

#[test]
fn waiters_are_served_in_order_whatever_the_return_trip() {
    for progress in [Progress::Done, Progress::Awaited, Progress::Stalled] {
        let rig = Rig::new(1, Vec::new());
        let held = rig.get();
        held.connection.progress.set(progress);
        assert_eq!(rig.queued(5, || rig.put(held)), Vec::from_iter((0..5).map(|caller| (caller, Some(1)))));
        assert_eq!(rig.counts(), [1, 0, 0]);
    }
}

#[test]
fn the_connection_returned_last_is_lent_first() {
    let rig = Rig::new(3, Vec::new());
    let [first, second, third] = [(); 3].map(|()| rig.get());
    assert_eq!([third, first, second].map(|entry| rig.put(entry)), [3, 1, 2]);
    assert_eq!([(); 3].map(|()| rig.get()).map(|entry| entry.connection.number), [2, 1, 3]);
}

#[test]
fn a_grant_at_the_moment_of_the_timeout_wins_and_one_at_a_cancellation_is_passed_on() {
    for (why, expected) in [(Interrupted::TimedOut, Ok(1)), (Interrupted::Cancelled, Err(BorrowError::Cancelled))] {
        let rig = Rig::new(1, Vec::new());
        let held = RefCell::new(Some(rig.get()));
        let racing = Meanwhile(|_: Until| {
            rig.put(held.take().unwrap());
            Err(why)
        });
        assert_eq!(rig.get_with(&racing, LIMIT).map(|entry| rig.put(entry)), expected);
        assert_eq!((rig.counts(), rig.number()), ([1, 0, 0], Ok(1)));
    }
}

#[test]
fn a_waiter_that_times_out_or_is_cancelled_leaves_the_queue() {
    let rig = Rig::new(1, Vec::new());
    let held = rig.get();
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
    assert_eq!(rig.number(), Ok(1));
}

#[test]
fn a_login_that_fails_or_panics_is_its_callers_error_and_costs_no_room() {
    let rig = Rig::new(1, vec![Login::Fails(REFUSED), Login::Panics, Login::Fails(REFUSED)]);
    assert_eq!([(); 5].map(|()| rig.number()), [Err(REFUSED), Err(OF_THE_POOL), Err(REFUSED), Ok(4), Ok(4)]);
}

#[test]
fn a_login_that_hangs_holds_up_no_other() {
    let gate = Arc::new(Signal::default());
    let rig = Rig::new(2, vec![Login::Hangs(gate.clone())]);
    assert_eq!(rig.queued(2, || {}), [(0, Some(2)), (1, Some(2))]);
    gate.raise();
    assert_eq!((rig.pool.warm(&caller(&Blocking), 2), rig.counts()), (Ok(()), [2, 0, 0]));
}

#[test]
fn a_connection_that_is_dead_or_panics_in_the_background_costs_no_room() {
    let rig = Rig::new(1, Vec::new());
    let mut dead = rig.get();
    dead.connection.fault = Some(Reason::Broken);
    rig.put(dead);
    let mut panicking = rig.get();
    panicking.connection.progress.set(Progress::Stalled);
    panicking.connection.panics = true;
    rig.put(panicking);
    // As when a panic on PHP's thread drops it.
    drop(rig.get());
    assert_eq!(rig.number(), Ok(4));
    assert_eq!(rig.events(), [Opening(1), Closed(1), Opening(2), Closed(2), Opening(3), Closed(3), Opening(4)]);
}

#[test]
fn a_drain_closes_idle_connections_now_and_all_others_as_they_pass() {
    let gate = Arc::new(Signal::default());
    let rig = Rig::new(1, vec![Login::Hangs(gate.clone())]);
    let served = rig.queued(1, || {
        assert_eq!(rig.events(), [Opening(1)]);
        rig.pool.drain();
        gate.raise();
    });
    assert_eq!((served, rig.events()), (vec![(0, Some(2))], [Closed(1), Opening(2)]));
    rig.pool.drain();
    assert_eq!((rig.counts(), rig.events()), ([0, 0, 0], [Closed(2)]));
    let held = rig.get();
    rig.pool.drain();
    assert_eq!(rig.counts(), [1, 1, 0]);
    rig.put(held);
    assert_eq!((rig.number(), rig.events()), (Ok(4), [Opening(3), Closed(3), Opening(4)]));
}

#[test]
fn timers_close_what_has_been_idle_too_long() {
    let rig = Rig::new(2, Vec::new());
    let [old, young] = [(); 2].map(|()| rig.get());
    let now = Instant::now();
    rig.pool.give_back(old, Ok(()), now);
    rig.pool.give_back(young, Ok(()), now + Duration::from_secs(590));
    rig.pool.group.update(|state| state.visit_idle(now + Duration::from_secs(600)));
    assert_eq!((rig.events(), rig.number()), ([Opening(1), Opening(2), Closed(1)], Ok(2)));
}

#[test]
fn a_keepalive_does_not_put_a_connection_ahead_of_one_used_since() {
    let rig = Rig::new(2, Vec::new());
    let [old, young] = [(); 2].map(|()| rig.get());
    let now = Instant::now();
    rig.pool.give_back(old, Ok(()), now);
    rig.pool.give_back(young, Ok(()), now + Duration::from_secs(1));
    rig.pool.group.update(|state| {
        let [mut old, young] = state.idle.take_all().try_into().ok().unwrap();
        state.place(young, now);
        state.shares.shift(&mut old, Phase::Returning(now));
        state.place(old, now);
    });
    assert_eq!(rig.number(), Ok(2));
}

#[test]
fn a_forked_child_knows_its_parents_pool_and_runs_one_of_its_own() {
    let rig = Rig::new(1, Vec::new());
    assert_eq!(rig.number(), Ok(1));
    let in_child = || {
        let own = Rig::new(1, vec![Login::Fails(REFUSED)]);
        rig.pool.is_inherited() && !own.pool.is_inherited() && [own.number(), own.number()] == [Err(REFUSED), Ok(2)]
    };
    assert!(fork::holds_in_child(AssertUnwindSafe(in_child)));
    assert_eq!((rig.pool.is_inherited(), rig.number()), (false, Ok(1)));
}

#[test]
fn tenants_take_each_others_idle_connections_but_their_own_first() {
    let one = Rig::new(2, Vec::new());
    let other = one.tenant(1);
    assert_eq!([one.number(), other.number()], [Ok(1), Ok(1)]);
    assert_eq!([one.counts(), other.counts()], [[0, 0, 0], [1, 0, 0]]);
    let held = other.get();
    assert_eq!(one.number(), Ok(2));
    other.put(held);
    assert_eq!([one.number(), other.number()], [Ok(2), Ok(1)]);
}

#[test]
fn a_tenant_at_its_max_waits_although_others_have_idle_connections() {
    let large = Rig::new(2, Vec::new());
    let small = large.tenant(1);
    let held = small.get();
    let spare = large.get();
    assert_eq!(small.queued(2, || [large.put(spare), small.put(held)]), [(0, Some(1)), (1, Some(1))]);
    assert_eq!([small.counts(), large.counts()], [[1, 0, 0]; 2]);
}

#[test]
fn a_tenant_whose_connection_has_closed_gets_anothers_without_a_login() {
    let large = Rig::new(2, Vec::new());
    let small = large.tenant(1);
    let mut held = small.get();
    let spare = large.get();
    large.put(spare);
    held.connection.progress.set(Progress::Stalled);
    held.connection.fault = Some(Reason::Broken);
    assert_eq!(small.queued(1, || small.put(held)), [(0, Some(2))]);
    assert_eq!(small.events(), [Opening(1), Opening(2), Closed(1)]);
}

#[test]
fn a_login_serves_the_tenant_that_it_was_for_and_so_does_its_error() {
    let gate = Arc::new(Signal::default());
    let slow = Rig::new(2, vec![Login::Hangs(gate.clone()), Login::Fails(REFUSED)]);
    let other = slow.tenant(1);
    let served = slow.queued(1, || {
        assert_eq!((slow.events(), other.number()), ([Opening(1)], Err(REFUSED)));
        let held = other.get();
        gate.raise();
        assert_eq!((held.connection.number, slow.pool.warm(&caller(&Blocking), 1)), (3, Ok(())));
        other.put(held);
    });
    assert_eq!(served, [(0, Some(1))]);
}

#[test]
fn a_refused_connection_goes_back_to_its_former_tenant() {
    let owner = Rig::new(1, Vec::new());
    let stranger = owner.tenant(1);
    assert_eq!(owner.number(), Ok(1));
    stranger.pool.refuse(stranger.get(), Ok(()));
    assert_eq!([owner.counts(), stranger.counts()], [[1, 0, 0], [0, 0, 0]]);
}

#[test]
fn the_next_borrower_reads_the_replies_to_a_return_trip_itself() {
    let rig = Rig::new(1, Vec::new());
    // Dated ahead, so that a slow machine does not let the timer's visit come first.
    let put = |entry: Guard<Connection>| {
        entry.connection.progress.set(Progress::Awaited);
        entry.connection.awaited_by.take();
        rig.pool.give_back(entry, Ok(()), Instant::now() + LIMIT);
    };
    put(rig.get());
    let held = RefCell::new(Some(rig.get()));
    assert_eq!(held.borrow().as_ref().unwrap().connection.awaited_by.get(), Some(thread::current().id()));
    let returning = Meanwhile(|until: Until| {
        put(held.take().unwrap());
        Blocking.wait(until)
    });
    let granted = rig.get_with(&returning, LIMIT).unwrap();
    assert_eq!(granted.connection.awaited_by.get(), Some(thread::current().id()));
}

#[test]
fn threads_that_start_the_housekeeper_at_once_get_one_that_works() {
    let start = |barrier: &Barrier| {
        let (ran, has_run) = mpsc::channel();
        barrier.wait();
        Housekeeper::get().unwrap().spawn(move |_| ran.send(thread::current().id()).unwrap());
        has_run.recv_timeout(LIMIT).unwrap()
    };
    // Only a new process has no housekeeper yet.
    let in_child = || {
        let barrier = Barrier::new(4);
        let ran_on =
            thread::scope(|scope| [(); 4].map(|()| scope.spawn(|| start(&barrier))).map(|it| it.join().unwrap()));
        ran_on == [ran_on[0]; 4]
    };
    Housekeeper::get().unwrap();
    assert!((0..10).all(|_| fork::holds_in_child(in_child)));
}

// Parking.

fn park(rig: &Rig, mut entry: Guard<Connection>, session: char) {
    entry.connection.parked = Some(session);
    rig.pool.park(entry, 1, Instant::now());
}

fn take_parked(rig: &Rig, session: char) -> Option<usize> {
    let entry = rig.pool.take_parked(|connection| connection.parked == Some(session), Some(Instant::now()))?;
    Some(entry.connection.number)
}

#[test]
fn a_session_gets_its_parked_connection_back_while_others_serve() {
    let rig = Rig::new(3, Vec::new());
    let [first, second, free] = [(); 3].map(|()| rig.get());
    rig.put(free);
    park(&rig, first, 'a');
    park(&rig, second, 'b');
    assert_eq!((rig.counts(), rig.number()), ([3, 0, 0], Ok(3)));
    assert_eq!(['a', 'c', 'b'].map(|session| take_parked(&rig, session)), [Some(1), None, Some(2)]);
}

#[test]
fn a_parked_session_leaves_before_its_connection_is_lent() {
    for leaves_slowly in [false, true] {
        let rig = Rig::new(1, Vec::new());
        let mut held = rig.get();
        held.connection.leaves_slowly = leaves_slowly;
        park(&rig, held, 'a');
        let mut held = rig.get();
        assert_eq!((held.connection.parked, rig.past_events()), (None, vec![Opening(1), Unparked(1)]));
        held.connection.leaves_slowly = leaves_slowly;
        assert_eq!(rig.queued(1, || park(&rig, held, 'b')), [(0, Some(1))]);
        assert_eq!((take_parked(&rig, 'b'), rig.past_events()), (None, vec![Unparked(1)]));
    }
}

// Hand-over.

/// Whether another pool waits for the permit of this connection.
fn is_wanted(entry: &Guard<Connection>) -> bool {
    entry.permit.as_ref().unwrap().first_unserved(false, |_, _| true).is_some()
}

/// Runs `release` on the only connection under the cap once `taker` waits for it. Gives the number of what that gets.
fn contend(taker: &Rig, held: Guard<Connection>, release: impl FnOnce(Guard<Connection>)) -> usize {
    thread::scope(|scope| {
        let taking = scope.spawn(|| taker.get());
        eventually(|| is_wanted(&held));
        release(held);
        taker.put(taking.join().unwrap())
    })
}

#[test]
fn a_connection_goes_back_and_forth_between_two_pools_with_one_login() {
    let shared = tempfile::tempdir().unwrap();
    let [one, other] = [(); 2].map(|()| Rig::capped(shared.path()));
    assert_eq!([&one, &other, &one, &other].map(Rig::number), [Ok(1); 4]);
    assert_eq!(one.past_events(), [Opening(1), Arrived(1, Progress::Done)]);
    assert_eq!(other.past_events(), [Arrived(1, Progress::Done), Arrived(1, Progress::Done)]);
    eventually(|| [one.counts(), other.counts()] == [[0, 0, 0], [1, 0, 0]]);
}

#[test]
fn unread_replies_go_along_if_they_can_and_are_read_first_if_not() {
    for (mobility, arrives) in [(Mobility::Now, Progress::Awaited), (Mobility::Later, Progress::Done)] {
        let shared = tempfile::tempdir().unwrap();
        let [holder, taker] = [(); 2].map(|()| Rig::capped(shared.path()));
        // The first contention makes both open their mailboxes.
        assert_eq!([&taker, &holder].map(Rig::number), [Ok(1); 2]);
        let mut held = holder.get();
        held.connection.mobility = mobility;
        held.connection.progress.set(Progress::Awaited);
        // Dated back, so that its turn is over.
        let release = |entry| holder.pool.give_back(entry, Ok(()), Instant::now() - Duration::from_millis(10));
        assert_eq!(contend(&taker, held, release), 1);
        assert_eq!(taker.past_events(), [Opening(1), Arrived(1, arrives)]);
    }
}

#[test]
fn a_parked_session_leaves_before_its_connection_moves() {
    let shared = tempfile::tempdir().unwrap();
    let [holder, taker] = [(); 2].map(|()| Rig::capped(shared.path()));
    assert_eq!(contend(&taker, holder.get(), |entry| park(&holder, entry, 'a')), 1);
    assert_eq!(holder.events(), [Opening(1), Unparked(1)]);
    assert_eq!(taker.past_events(), [Arrived(1, Progress::Done)]);
}

#[test]
fn a_connection_that_cannot_move_closes_for_the_waiter() {
    let shared = tempfile::tempdir().unwrap();
    let [holder, taker] = [(); 2].map(|()| Rig::capped(shared.path()));
    let mut held = holder.get();
    held.connection.mobility = Mobility::Never;
    contend(&taker, held, |entry| _ = holder.put(entry));
    assert_eq!([holder.past_events(), taker.past_events()], [vec![Opening(1), Closed(1)], vec![Opening(1)]]);
}

#[test]
fn a_session_whose_leaving_costs_a_login_stays_parked_until_a_waiter_insists() {
    let dir = tempfile::tempdir().unwrap();
    let holder = Rig::capped(dir.path());
    let mut held = holder.get();
    held.connection.is_spent = true;
    held.connection.parked = Some('a');
    let now = Instant::now();
    let wish_for = |after| Need { wish: Wish::new(None, false, to_clock(now + after)), ..Need::default() };
    held.note_return(now);
    let takes = |need: Need, after| need.takes(&held, holder.pool.tenant(), false, now + after);
    assert!(!takes(wish_for(LIMIT), Duration::from_millis(999)));
    assert!(takes(wish_for(LIMIT), Duration::from_secs(1)), "after a long pause");
    assert!(takes(wish_for(Duration::ZERO), Duration::ZERO), "it insists");
    let blocking = |thread| Need { blocks: Some(thread), ..wish_for(LIMIT) };
    assert!(takes(blocking(ThreadId::current()), Duration::ZERO), "the session could not go on anyway");
    let other_thread = std::thread::spawn(ThreadId::current).join().unwrap();
    assert!(!takes(blocking(other_thread), Duration::ZERO), "the session goes on beside it");
}

#[test]
fn a_waiter_gets_a_connection_to_its_server_or_fails_after_many_logins() {
    let rig = Rig::new(2, Vec::new());
    let [mut far, near] = [(); 2].map(|()| rig.get());
    far.connection.server = 2;
    rig.put(far);
    rig.put(near);
    let get = |server| {
        let caller = Caller { server: Some(server), ..caller(&Blocking) };
        let mut held = None;
        rig.pool.acquire(&caller, &mut held, Instant::now(), Some(LIMIT)).map(|()| rig.put(held.unwrap()))
    };
    assert_eq!([get(2), get(1), get(2)], [Ok(1), Ok(2), Ok(1)]);
    assert_eq!(get(3), Err(BorrowError::Connect(OTHER_SERVER)));
    let logins = rig.past_events().into_iter().filter(|event| matches!(event, Opening(_)));
    assert_eq!((logins.count(), rig.number().is_ok()), (2 + MOST_MISSES, true));
}

#[test]
fn a_connection_that_its_waiter_does_not_collect_is_taken_back() {
    let shared = tempfile::tempdir().unwrap();
    let holder = Rig::capped(shared.path());
    assert_eq!(holder.number(), Ok(1));
    let config = holder.pool.config().shared_part();
    let stopped = Cap::join(shared.path(), &config.server, 1).unwrap();
    let mailbox = HandOver::open(&stopped, Fingerprint::of(&config).into()).unwrap();
    mailbox.show(0);
    eventually(|| {
        wait::poll(mailbox.fd(), Interest::Read, Some(Duration::ZERO))
            || stopped.take(Some(Default::default()), || ()).unwrap().is_some()
    });
    stopped.withdraw();
    assert_eq!(holder.events(), [Opening(1), Arrived(1, Progress::Done)]);
    assert_eq!((holder.number(), mailbox.receive().is_none()), (Ok(1), true));
}

#[test]
fn a_waiter_that_is_cancelled_as_a_connection_arrives_leaves_it_to_others() {
    /// Blocks until a connection is in the mailbox or has been granted, as when a signal's handler throws just then.
    struct CancelledAtArrival;

    impl Scheduler for CancelledAtArrival {
        fn wait(&self, until: Until) -> Result<(), Interrupted> {
            Blocking.wait(until).and(Err(Interrupted::Cancelled))
        }

        fn blocks(&self) -> bool {
            true
        }
    }

    let shared = tempfile::tempdir().unwrap();
    let [holder, cancelled] = [(); 2].map(|()| Rig::capped(shared.path()));
    assert_eq!([&cancelled, &holder].map(Rig::number), [Ok(1); 2]);
    assert_eq!(cancelled.get_with(&CancelledAtArrival, LIMIT).err(), Some(BorrowError::Cancelled));
    assert_eq!(cancelled.events(), [Opening(1), Arrived(1, Progress::Done)]);
    assert_eq!(holder.number(), Ok(1));
    eventually(|| cancelled.pool.usage().total == 0);
}

// Replacement.

fn put_unresettable(rig: &Rig, entry: Guard<Connection>) {
    rig.pool.give_back(entry, Err(Reason::Unresettable), Instant::now());
}

/// Returns the connection as unresettable, and has its close last until the signal is raised.
fn put_closing_slowly(rig: &Rig, mut entry: Guard<Connection>) -> Arc<Signal> {
    let gate = entry.connection.closes_after.insert(Arc::default()).clone();
    put_unresettable(rig, entry);
    gate
}

#[test]
fn an_unresettable_connection_closes_and_is_then_replaced_unasked() {
    let shared = tempfile::tempdir().unwrap();
    for rig in [Rig::new(2, Vec::new()), Rig::capped(shared.path())] {
        put_unresettable(&rig, rig.get());
        assert_eq!(rig.events(), [Opening(1), Closed(1), Opening(2)]);
        // This time the fault shows only in the replies to the return trip.
        let mut held = rig.get();
        held.connection.fault = Some(Reason::Unresettable);
        held.connection.progress.set(Progress::Awaited);
        rig.put(held);
        assert_eq!(rig.events(), [Closed(2), Opening(3)]);
        eventually(|| rig.counts() == [1, 0, 0]);
        assert_eq!(rig.get_with(&Meanwhile(|_: Until| unreachable!()), LIMIT).map(|entry| rig.put(entry)), Ok(3));
    }
}

#[test]
fn a_caller_who_comes_during_a_replacement_waits_for_it() {
    let rig = Rig::new(5, Vec::new());
    let gate = put_closing_slowly(&rig, rig.get());
    let waited = rig.get_with(&Blocking, Duration::from_millis(20)).err();
    assert_eq!(waited, Some(BorrowError::TimedOut("0 of 5 in use, 1 waiting, 1 still connecting".into())));
    assert_eq!(rig.queued(1, || gate.raise()), [(0, Some(2))]);
    assert_eq!(rig.past_events(), [Opening(1), Closed(1), Opening(2)]);
}

#[test]
fn a_failed_replacement_is_its_waiters_error_unless_the_account_was_at_its_limit() {
    for (code, served) in [(OF_THE_POOL, None), (ACCOUNT_LIMIT, Some(3))] {
        let rig = Rig::new(1, vec![Login::Works, Login::Fails(code)]);
        let gate = put_closing_slowly(&rig, rig.get());
        assert_eq!(rig.queued(1, || gate.raise()), [(0, served)]);
        assert_eq!(rig.number(), Ok(3));
    }
}

#[test]
fn after_an_unused_replacement_there_is_none_until_borrowings_come_close_together() {
    let rig = Rig::new(1, Vec::new());
    put_unresettable(&rig, rig.get());
    eventually(|| rig.counts() == [1, 0, 0]);
    rig.pool.group.update(|state| {
        let mut entry = state.idle.take_first(|_| true).unwrap();
        entry.connection.expires = Some(Instant::now());
        state.take_back(entry, Ok(()), Instant::now());
    });
    assert_eq!(rig.events(), [Opening(1), Closed(1), Opening(2), Closed(2)]);
    // This borrowing has come after that replacement's end, and so would not have used one.
    put_unresettable(&rig, rig.get());
    eventually(|| rig.pool.usage().total == 0);
    assert_eq!(rig.past_events(), [Opening(3), Closed(3)]);
}

#[test]
fn nothing_is_replaced_in_a_dedicated_pool_or_after_a_drain_or_a_shutdown() {
    let ends: [fn(&Rig); 2] = [|rig| rig.pool.drain(), |rig| rig.pool.group.shut_down()];
    let mut rigs = vec![Rig::dedicated()];
    put_unresettable(&rigs[0], rigs[0].get());
    for end in ends {
        let before = rigs.push_mut(Rig::new(1, Vec::new()));
        let held = before.get();
        end(before);
        put_unresettable(before, held);
        let meanwhile = rigs.push_mut(Rig::new(1, Vec::new()));
        let gate = put_closing_slowly(meanwhile, meanwhile.get());
        end(meanwhile);
        gate.raise();
    }
    for rig in rigs {
        eventually(|| rig.pool.usage().total == 0);
        assert_eq!(rig.past_events(), [Opening(1), Closed(1)]);
    }
}

#[test]
fn a_permit_that_another_pool_waits_for_is_not_kept_for_a_replacement() {
    let shared = tempfile::tempdir().unwrap();
    let [holder, taker] = [(); 2].map(|()| Rig::capped(shared.path()));
    contend(&taker, holder.get(), |entry| put_unresettable(&holder, entry));
    assert_eq!([holder.past_events(), taker.past_events()], [vec![Opening(1), Closed(1)], vec![Opening(1)]]);
}

#[test]
fn an_exit_does_not_wait_for_a_replacement() {
    // In a process of its own, as other tests have jobs too. Had it waited, its patience would be used up.
    let in_child = || {
        let rig = Rig::new(1, vec![Login::Works, Login::Hangs(Arc::default())]);
        put_unresettable(&rig, rig.get());
        assert_eq!(rig.events(), [Opening(1), Closed(1), Opening(2)]);
        rig.pool.group.shut_down();
        let give_up = Instant::now() + LIMIT;
        finish_jobs(LIMIT);
        Instant::now() < give_up
    };
    Housekeeper::get().unwrap();
    assert!(fork::holds_in_child(in_child));
}
