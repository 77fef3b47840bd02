use std::io::Read;
use std::sync::Arc;

use fastrand::Rng;
use mysql_common::constants::ColumnType::{self, *};
use mysql_common::constants::MAX_PAYLOAD_LEN;

use super::handshake::{Greeting, Step};
use super::replies::*;
use super::row::{self, Format};
use super::*;

const TRACKED: Features = Features { compression: false, session_tracker: true, last_prepared: false };
const KINDS: [ColumnType; 5] =
    [MYSQL_TYPE_TINY, MYSQL_TYPE_LONGLONG, MYSQL_TYPE_DATETIME, MYSQL_TYPE_TIME, MYSQL_TYPE_BLOB];

/// What a caller learns of a reply.
#[derive(Debug, PartialEq)]
enum Seen {
    Done(u64),
    Rows(Vec<Vec<Option<Vec<u8>>>>),
    Prepared(u32, usize, usize),
    Error(u16),
}

struct Client {
    codec: Codec,
    /// Of the commands that have not been answered.
    formats: Vec<Format>,
    columns: Arc<[Column]>,
    seen: Vec<Seen>,
}

impl Client {
    fn new(features: Features, commands: &[Command]) -> Self {
        let mut codec = Codec::default();
        codec.agree(features);
        commands.iter().for_each(|command| codec.push(*command).unwrap());
        let format =
            |command: &Command| if matches!(command, Command::Execute { .. }) { Format::Binary } else { Format::Text };
        Self { codec, formats: commands.iter().map(format).collect(), columns: Arc::default(), seen: Vec::new() }
    }

    fn feed(&mut self, mut bytes: &[u8], limit: usize) -> Result<(), Violation> {
        while !bytes.is_empty() {
            let count = bytes.read(self.codec.room()?).unwrap();
            self.codec.received(count);
            loop {
                let format = self.formats.get(self.formats.len() - self.codec.unanswered()).copied();
                // By both ways, as the replies happen to be split.
                if count % 2 == 0 {
                    self.codec.keep_rows(limit);
                }
                let Some(event) = self.codec.next(limit)? else { break };
                self.see(event, format.unwrap());
            }
        }
        Ok(())
    }

    fn see(&mut self, event: Event, format: Format) {
        match event {
            Event::Done(status) => self.seen.push(Seen::Done(status.affected_rows)),
            Event::Columns(columns, _) => self.columns = columns,
            Event::EndOfRows(_) => {
                let (mut bytes, mut rows, mut at) = (super::Bytes::default(), Vec::new(), row::HEADER);
                self.codec.take_rows(&mut bytes);
                while let Some(rest) = bytes.get(at..) {
                    let cells = rows.push_mut(Vec::new());
                    let each =
                        |_, cell: Option<_>| cells.push(cell.map(|cell: std::ops::Range<_>| rest[cell].to_vec()));
                    at += row::split(rest, &self.columns, format, each).unwrap() + row::HEADER;
                }
                self.seen.push(Seen::Rows(rows));
            }
            Event::Prepared(it) => self.seen.push(Seen::Prepared(it.id, it.parameters.len(), it.columns.len())),
            Event::Error(error) => self.seen.push(Seen::Error(error.code)),
            Event::Row | Event::LocalFile(_) | Event::Packet(_) => {}
        }
    }
}

fn random_row(rng: &mut Rng, kinds: &[ColumnType], format: Format) -> (Vec<u8>, Vec<Option<Vec<u8>>>) {
    let mut payload = if format == Format::Binary { vec![0; 1 + (kinds.len() + 9) / 8] } else { Vec::new() };
    let mut cells = Vec::new();
    for (index, kind) in kinds.iter().enumerate() {
        let (length, has_prefix) = match (format, kind) {
            (Format::Binary, MYSQL_TYPE_TINY) => (1, false),
            (Format::Binary, MYSQL_TYPE_LONGLONG) => (8, false),
            (Format::Binary, MYSQL_TYPE_DATETIME) => (rng.choice([0, 4, 7, 11]).unwrap(), true),
            (Format::Binary, MYSQL_TYPE_TIME) => (rng.choice([0, 8, 12]).unwrap(), true),
            _ if rng.u8(..100) == 0 => (70_000, true),
            _ => (rng.choice([0, 1, 8, 250, 251]).unwrap(), true),
        };
        let cell = (rng.u8(..4) > 0).then(|| vec![rng.choice([0, 7, 0xfb, 0xfe, 0xff]).unwrap(); length]);
        match (&cell, format) {
            (None, Format::Text) => payload.push(0xfb),
            (None, Format::Binary) => payload[1 + (index + 2) / 8] |= 1 << ((index + 2) % 8),
            (Some(cell), _) if has_prefix => payload.extend(strings(&[cell])),
            (Some(cell), _) => payload.extend(cell),
        }
        cells.push(cell);
    }
    (payload, cells)
}

fn random_results(rng: &mut Rng, format: Format, seen: &mut Vec<Seen>) -> Payloads {
    let mut payloads = Vec::new();
    for left in (0..rng.usize(1..4)).rev() {
        let flags = if left > 0 { MORE } else { USUAL };
        let kinds: Vec<_> = (0..rng.usize(..9)).map(|_| rng.choice(KINDS).unwrap()).collect();
        let (rows, cells): (Vec<_>, _) = (0..rng.usize(..4)).map(|_| random_row(rng, &kinds, format)).unzip();
        payloads.extend(if kinds.is_empty() { Vec::new() } else { [head(&kinds), rows].concat() });
        let (last, outcome) = match rng.u8(..6) {
            0 => (error(1317), Seen::Error(1317)),
            count if kinds.is_empty() => (ok(count, flags), Seen::Done(count.into())),
            _ => (eof(flags), Seen::Rows(cells)),
        };
        payloads.push(last);
        if matches!(seen.push_mut(outcome), Seen::Error(_)) {
            break;
        }
    }
    payloads
}

/// A client with several commands in flight, the bytes of their replies, and what it should see.
fn random_pipeline(rng: &mut Rng) -> (Client, Vec<u8>, Vec<Seen>) {
    let (mut commands, mut bytes, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..rng.usize(1..5) {
        let (command, payloads) = match rng.u8(..4) {
            0 => (Command::Query(b"q"), random_results(rng, Format::Text, &mut seen)),
            1 => {
                let command = Command::Execute { id: 1, values: &[], style: Style::default() };
                (command, random_results(rng, Format::Binary, &mut seen))
            }
            2 => {
                let (id, parameters, columns) = (rng.u8(1..), rng.u8(..3), rng.u8(..3));
                seen.push(Seen::Prepared(id.into(), parameters.into(), columns.into()));
                (Command::Prepare(b"q"), prepared(id, parameters, columns))
            }
            _ => {
                seen.push(Seen::Done(0));
                (Command::Ping, vec![tracked(&[(0, strings(&[b"a", b"b"]))])])
            }
        };
        commands.push(command);
        bytes.extend(framed(1, &payloads));
    }
    let compression = rng.bool();
    if compression {
        bytes = bytes.chunks(rng.usize(20..2000)).flat_map(|plain| compressed(1, plain, rng.bool())).collect();
    }
    (Client::new(Features { compression, ..TRACKED }, &commands), bytes, seen)
}

#[test]
fn replies_read_the_same_however_they_are_split() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let (mut client, bytes, expected) = random_pipeline(&mut rng);
        let most = rng.choice([1, 7, 300, 100_000]).unwrap();
        bytes.chunks(rng.usize(1..=most)).try_for_each(|part| client.feed(part, usize::MAX)).unwrap();
        assert_eq!((client.seen, client.codec.unanswered(), client.codec.has_surplus()), (expected, 0, false));
    }
}

#[test]
fn a_reply_that_is_cut_short_never_looks_whole() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..500 {
        let (mut client, bytes, expected) = random_pipeline(&mut rng);
        client.feed(&bytes[..rng.usize(..bytes.len())], usize::MAX).unwrap();
        assert!(client.codec.unanswered() > 0 && client.seen.len() < expected.len());
        assert_eq!(client.seen, expected[..client.seen.len()]);
    }
}

/// `Client::see` panics on a row that the codec let through and that does not split.
#[test]
fn corrupt_bytes_give_an_error_or_well_formed_events() {
    let (mut rng, mut refused) = (Rng::with_seed(3), 0);
    for _ in 0..3000 {
        let (mut client, mut bytes, _) = random_pipeline(&mut rng);
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..bytes.len().min(400));
            match rng.u8(..3) {
                0 if bytes.len() > 1 => drop(bytes.remove(at)),
                1 => bytes[at] = rng.choice([0, 1, 0xfb, 0xfc, 0xfe, 0xff]).unwrap(),
                _ => bytes[at] = rng.u8(..),
            }
        }
        refused += usize::from(client.feed(&bytes, 1 << 20).is_err());
        let packet = &bytes[..rng.usize(..bytes.len().min(90))];
        let _only_must_not_panic = (Greeting::parse(packet).is_ok(), Step::parse(packet));
    }
    assert!(refused > 1000, "{refused}");
}

#[test]
fn each_kind_of_bad_reply_is_named() {
    let one = || head(&[MYSQL_TYPE_BLOB]);
    let malformed = Violation::Malformed;
    for (first, payloads, expected) in [
        (2, vec![ok(0, USUAL)], malformed("a packet is out of order")),
        (0, vec![error(4031)], Violation::Goodbye),
        (1, vec![ok(0, USUAL), ok(0, USUAL)], malformed("a packet is out of order")),
        (1, vec![vec![0, 0]], malformed("an OK packet cannot be read")),
        (1, vec![vec![0xff, 1]], malformed("an error is cut short")),
        (1, vec![vec![]], malformed("a result has no count of columns")),
        (1, vec![vec![0xfd, 0, 0, 1]], malformed("a result has no count of columns")),
        (1, vec![vec![1], vec![3]], malformed("a column cannot be read")),
        (1, vec![vec![1], column(MYSQL_TYPE_BLOB), strings(&[b"a"])], malformed("an EOF packet is missing")),
        (1, [one(), vec![strings(&[b"a", b"b"])]].concat(), malformed("a row does not fit its columns")),
        (1, [one(), vec![vec![5, b'a']]].concat(), malformed("a row does not fit its columns")),
        (1, [one(), vec![strings(&[&[0; 600]]); 2]].concat(), Violation::Oversized),
    ] {
        assert_eq!(Client::new(TRACKED, &[Command::Query(b"q")]).feed(&framed(first, &payloads), 1000), Err(expected));
    }
    let announced = Client::new(TRACKED, &[Command::Ping]).feed(&[0xff, 0xff, 0xff, 1], 1000);
    assert_eq!(announced, Err(Violation::Oversized), "before its bytes have come");
}

#[test]
fn payloads_of_16_mib_and_more_cross_in_both_directions() {
    for length in [MAX_PAYLOAD_LEN - 1, MAX_PAYLOAD_LEN, 2 * MAX_PAYLOAD_LEN + 1] {
        let text = b"0123456789a".repeat(length / 11 + 1);
        let mut client = Client::new(TRACKED, &[Command::Query(&text[..length - 1])]);
        assert!(client.codec.unsent() == framed(0, &[[&[3], &text[..length - 1]].concat()]));
        let cells = [&b"before"[..], &text[..length - 4], b"after"];
        let payloads = [head(&[MYSQL_TYPE_BLOB]), cells.map(|cell| strings(&[cell])).into(), vec![eof(USUAL)]].concat();
        client.feed(&framed(1 + (length / MAX_PAYLOAD_LEN) as u8, &payloads), usize::MAX).unwrap();
        assert!(client.seen == [Seen::Rows(cells.map(|cell| vec![Some(cell.to_vec())]).into())]);
    }
}

#[test]
fn compressed_commands_unpack_to_the_plain_ones_and_never_grow() {
    let mut noise = vec![0; 1_200_000];
    Rng::with_seed(4).fill(&mut noise);
    for sql in [&b"q"[..], &[b' '; 3000], &noise] {
        let [plain, packed] =
            [false, true].map(|compression| Client::new(Features { compression, ..TRACKED }, &[Command::Query(sql)]));
        let (mut rest, mut unpacked, mut frames) = (packed.codec.unsent(), Vec::new(), 0);
        while let Some((&[a, b, c, number, d, e, f], after)) = rest.split_first_chunk() {
            let (body, after) = after.split_at(u32::from_le_bytes([a, b, c, 0]) as usize);
            match u32::from_le_bytes([d, e, f, 0]) as usize {
                0 => unpacked.extend(body),
                length => assert_eq!(flate2::read::ZlibDecoder::new(body).read_to_end(&mut unpacked).unwrap(), length),
            }
            assert_eq!(number, frames);
            (rest, frames) = (after, frames + 1);
        }
        assert!(
            unpacked == plain.codec.unsent() && packed.codec.unsent().len() <= unpacked.len() + 7 * usize::from(frames)
        );
    }
}

#[test]
fn an_execute_carries_its_nulls_types_and_values() {
    let values = [Value::Int(-2), Value::Null, Value::Bytes(b"ab"), Value::Double(1.0)];
    let sent = |strings_sent| {
        let command = Command::Execute { id: 7, values: &values, style: Style { strings_sent, ..Style::default() } };
        Client::new(TRACKED, &[command]).codec.unsent()[4..].to_vec()
    };
    let head =
        [&[0x17, 7, 0, 0, 0, 0, 1, 0, 0, 0, 0b10, 1, 8, 0, 6, 0, 0xfd, 0, 5, 0][..], &(-2_i64).to_le_bytes()].concat();
    assert_eq!(sent(false), [&head[..], b"\x02ab", &1_f64.to_le_bytes()].concat());
    assert_eq!(sent(true), [&head[..], &1_f64.to_le_bytes()].concat());
}

#[test]
fn a_tracker_reports_variables_and_state_but_no_transactions() {
    let changes = |entries: &[_]| packets::ok(&tracked(entries), true).unwrap().changes;
    let variable = Change::Variable { name: b"sql_mode".into(), value: b"ANSI".into() };
    assert_eq!(changes(&[(0, strings(&[b"sql_mode", b"ANSI"])), (2, b"1".into())]), [variable, Change::Other]);
    assert_eq!(changes(&[(3, b"\0\x01a".into()), (5, strings(&[b"T_______"]))]), []);
    assert_eq!(changes(&[(99, Vec::new())]), [Change::Other]);
}

#[test]
fn without_pipelining_a_command_waits_for_the_reply_before_it() {
    let mut client = Client::new(TRACKED, &[Command::Ping, Command::Reset]);
    client.codec.set_pipelining(false);
    assert_eq!(client.codec.unsent(), [1, 0, 0, 0, 0x0e]);
    client.codec.mark_sent(5);
    assert_eq!((client.codec.unsent(), client.codec.has_unsent()), (&[][..], true));
    client.feed(&framed(1, &[ok(0, USUAL)]), 1000).unwrap();
    assert_eq!(client.codec.unsent(), [1, 0, 0, 0, 0x1f]);
}

#[test]
fn commands_that_wait_for_a_reply_are_not_sent_with_the_goodbye() {
    let mut client = Client::new(TRACKED, &[Command::Ping, Command::Reset, Command::Ping]);
    client.codec.set_pipelining(false);
    client.codec.mark_sent(2);
    client.codec.give_up_replies();
    client.codec.push(Command::Quit).unwrap();
    assert_eq!(client.codec.unsent(), [0, 0, 0x0e, 1, 0, 0, 0, 0x01]);
}

#[test]
fn skipped_rows_of_any_length_leave_the_next_reply_whole() {
    let mut rng = Rng::with_seed(11);
    let rows = [1, 70_000, MAX_PAYLOAD_LEN - 4, 3].map(|length| strings(&[&vec![0xfe; length]]));
    let first = framed(1, &[head(&[MYSQL_TYPE_BLOB]), rows.into(), vec![eof(USUAL)]].concat());
    let plain = [first, framed(1, &[ok(7, USUAL)])].concat();
    let frames: Vec<_> = plain.chunks(5 << 20).flat_map(|part| compressed(0, part, false)).collect();
    for (compression, bytes) in [(false, plain), (true, frames)] {
        let mut codec = Client::new(Features { compression, ..TRACKED }, &[Command::Query(b"q"), Command::Ping]).codec;
        let (mut rest, mut events) = (&bytes[..], Vec::new());
        while !rest.is_empty() {
            let room = codec.room().unwrap();
            let most = room.len().min(rng.choice([1, 3, 50_000]).unwrap());
            let count = rest.read(&mut room[..most]).unwrap();
            codec.received(count);
            while let Some(event) = if codec.is_amid_rows() { codec.skip_rows() } else { codec.next(1000) }.unwrap() {
                events.push(event);
            }
        }
        assert!(
            matches!(&events[..], [Event::Columns(..), Event::EndOfRows(_), Event::Done(it)] if it.affected_rows == 7)
        );
    }
}
