//! Where mysqlnd writes a pooled link's commands, and reads its replies.

use std::slice;

use ext_php_rs::zend::ExecuteData;
use mysql_common::constants::MAX_PAYLOAD_LEN;

use super::attached::Attached;
use super::library::{self, Conn};
use super::objects;
use crate::client::relay::Reading;
use crate::conn::Error;
use crate::php::mysqli::link::Waiting;
use crate::php::zend::bindings::{
    self, FAIL, MYSQLND_ERROR_INFO, MYSQLND_PFC, MYSQLND_STATS, MYSQLND_VIO, PASS, enum_func_status,
};
use crate::php::zend::{Arguments, guarded};
use crate::protocol::Outgoing;
use crate::protocol::row::HEADER;

const MYSQLI_USE_RESULT: i64 = 1;
const MYSQLI_ASYNC: i64 = 8;

/// Each connection has its own copy of these methods. Ours stay after a close, when mysqlnd's would find no stream.
///
/// # Safety
/// `conn` must be alive and have no stream.
pub unsafe fn set_methods(conn: Conn, is_pooled: bool) {
    // SAFETY: a connection has its codec and its `vio` from the start, and mysqlnd's tables are static.
    unsafe {
        let (codec, vio) = (&mut (*(*(*conn).protocol_frame_codec).data).m, &mut (*(*(*conn).vio).data).m);
        if is_pooled {
            codec.send = Some(send);
            codec.receive = Some(receive);
            vio.close_stream = Some(close_stream);
        } else {
            let tables = &*library::get().tables;
            let stock = &*tables.pfc.get.expect("part of mysqlnd")();
            codec.send = stock.send;
            codec.receive = stock.receive;
            vio.close_stream = (*tables.vio.get.expect("part of mysqlnd")()).close_stream;
        }
    }
}

/// `buffer` has room for a header, and then `count` bytes of payload. Gives zero for a failure.
unsafe extern "C" fn send(
    codec: *mut MYSQLND_PFC,
    vio: *mut MYSQLND_VIO,
    buffer: *mut u8,
    count: usize,
    stats: *mut MYSQLND_STATS,
    error: *mut MYSQLND_ERROR_INFO,
) -> usize {
    // SAFETY: mysqlnd's frames hold the connection and the buffer. While we wait, no other call can change the buffer.
    unsafe {
        let payload = slice::from_raw_parts(buffer.add(HEADER), count);
        let attached = Attached::of(vio);
        let sent = attached.as_ref().and_then(|attached| {
            let call = objects::call_on(attached.conn()?);
            attached.wait(|link| link.send(payload, reading(call), waiting(call)))
        });
        let (Some(attached), Some(true)) = (attached, sent) else {
            library::set_error(error, Some(&Error::gone_away()));
            return 0;
        };
        (*(*codec).data).packet_no = Outgoing::FIRST_NUMBER;
        // As mysqlnd counts them: one packet more than it sends.
        let packets = count / MAX_PAYLOAD_LEN + 2;
        count_statistic(&attached, stats, bindings::STAT_BYTES_SENT, count + packets * HEADER);
        count_statistic(&attached, stats, bindings::STAT_PROTOCOL_OVERHEAD_OUT, packets * HEADER);
        count_statistic(&attached, stats, bindings::STAT_PACKETS_SENT, packets);
        count + HEADER
    }
}

/// mysqlnd asks for a header, and then for its payload.
unsafe extern "C" fn receive(
    _: *mut MYSQLND_PFC,
    vio: *mut MYSQLND_VIO,
    buffer: *mut u8,
    count: usize,
    stats: *mut MYSQLND_STATS,
    _: *mut MYSQLND_ERROR_INFO,
) -> enum_func_status {
    // SAFETY: mysqlnd's frames hold the connection and `count` bytes of room. The link is looked up again after a wait.
    unsafe {
        let take = || {
            let attached = &*Attached::peek(vio)?;
            let has_come = attached.link.take(slice::from_raw_parts_mut(buffer, count));
            has_come.then(|| count_statistic(attached, stats, bindings::STAT_BYTES_RECEIVED, count))
        };
        if take().is_some() {
            return PASS;
        }
        if let Some(attached) = Attached::of(vio) {
            let call = attached.conn().and_then(objects::call_on);
            attached.wait(|link| link.read(waiting(call)));
        }
        if take().is_some() { PASS } else { FAIL }
    }
}

unsafe extern "C" fn close_stream(vio: *mut MYSQLND_VIO, _: *mut MYSQLND_STATS, _: *mut MYSQLND_ERROR_INFO) {
    // SAFETY: mysqlnd passes the connection's own.
    let _thrown = guarded(|| unsafe { Attached::detach(vio) });
}

/// # Safety
/// `stats` must be null or a connection's.
#[inline]
unsafe fn count_statistic(attached: &Attached, stats: *mut MYSQLND_STATS, statistic: u32, amount: usize) {
    let Some(global) = attached.global_statistics else { return };
    for stats in [stats, global] {
        // SAFETY: the caller vouches for the first, and the second is the process's.
        unsafe { library::add_to_statistic(stats, statistic, amount) };
    }
}

/// Without a call on this link, an object is being freed or a result iterated, and nothing holds those.
fn waiting(call: Option<&ExecuteData>) -> Waiting {
    if call.is_some() { Waiting::Suspends } else { Waiting::Blocks }
}

/// Only `query()` says it, and mysqlnd is not told before it sends.
fn reading(call: Option<&ExecuteData>) -> Reading {
    let mode = || {
        let frame = call?;
        // SAFETY: a running function has a name.
        let position = match unsafe { (*(*frame.func).common.function_name).as_bytes() } {
            b"query" => 1,
            b"mysqli_query" => 2,
            _ => return None,
        };
        let mode = Arguments::new(frame).ok()?.raw(position)?;
        // SAFETY: mysqli has accepted it as an integer, so it is a scalar, and no PHP code runs.
        Some(unsafe { bindings::zval_get_long_func(std::ptr::from_ref(mode).cast_mut(), false) })
    };
    match mode().unwrap_or_default() {
        mode if mode & MYSQLI_ASYNC != 0 => Reading::Later,
        mode if mode & MYSQLI_USE_RESULT != 0 => Reading::RowByRow,
        _ => Reading::Whole,
    }
}
