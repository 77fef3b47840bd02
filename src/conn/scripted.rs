//! A server on loopback that answers as a test tells it to, and can stop in the middle of any packet.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::spawn;

use mysql_common::constants::CapabilityFlags as Flags;
use openssl::asn1::Asn1Time;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::rsa::Rsa;
use openssl::ssl::{SslAcceptor, SslMethod};
use openssl::x509::X509;
use parking_lot::Mutex;

use super::{Connection, Connector, Result};
use crate::config::{Config, Dialect, Environment, Spec};
use crate::protocol::replies::*;
use crate::sys::wait::Blocking;

pub const PASSWORD: &str = "hunter2-secret";

/// Gives the reply to a command, or `None` for the usual one.
type Answer = fn(&str) -> Option<Payloads>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Tcp,
    Tls,
    Unix,
}

#[derive(Clone)]
pub struct Script {
    pub has_tracker: bool,
    pub way: Way,
    /// What it says after the client's response, waiting for an answer after each. Then comes the OK.
    pub challenges: Payloads,
    pub answer: Answer,
}

impl Default for Script {
    fn default() -> Self {
        Self { has_tracker: true, way: Way::Tcp, challenges: Vec::new(), answer: |_| None }
    }
}

#[derive(Default)]
pub struct Record {
    /// SQL as text, and any other command by its name.
    pub commands: Mutex<Vec<String>>,
    /// The client's packets during logins.
    pub login: Mutex<Payloads>,
    /// It hangs up once it has sent this many more bytes.
    pub bytes_left: AtomicUsize,
}

pub struct Server {
    pub record: Arc<Record>,
    pub dsn: String,
    pub folder: tempfile::TempDir,
}

impl Server {
    /// Serves until the tests end.
    pub fn start(script: Script) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let record = Arc::new(Record { bytes_left: usize::MAX.into(), ..Record::default() });
        let shared = record.clone();
        let place = if script.way == Way::Unix {
            let path = folder.path().join("socket");
            let listener = UnixListener::bind(&path).unwrap();
            spawn(move || listener.incoming().flatten().for_each(|stream| _ = serve(stream, &script, &shared)));
            format!("unix_socket={}", path.display())
        } else {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let mode = if script.way == Way::Tls { "required" } else { "" };
            let place = format!("host={};ssl_mode={mode}", listener.local_addr().unwrap());
            spawn(move || {
                for stream in listener.incoming().flatten() {
                    let (script, shared) = (script.clone(), shared.clone());
                    spawn(move || serve_tcp(stream, &script, &shared));
                }
            });
            place
        };
        Self { record, dsn: format!("mysql:{place};dbname=d;user=u;password={PASSWORD}"), folder }
    }

    /// Logs in, and does no more.
    pub fn open(&self) -> Result<Connection> {
        let spec = Spec { dsn: self.dsn.clone().into(), dialect: Dialect::Strict, max: 1, options: Vec::new() };
        let config = Config::parse(&spec, &Environment::default()).unwrap();
        let connector = Connector::new(&config, self.folder.path()).unwrap();
        Ok(connector.open(&config, None, &Blocking, &|_, _, _| Ok(()))?.0)
    }

    /// Since the last call.
    pub fn commands(&self) -> Vec<String> {
        std::mem::take(&mut self.record.commands.lock())
    }

    /// Runs `case` with the server hanging up after each number of bytes that it would have sent. `case` is given what
    /// begins the count, and whether there will be a cut.
    pub fn at_every_cut(&self, mut case: impl FnMut(&dyn Fn(), bool)) {
        let left = &self.record.bytes_left;
        case(&|| left.store(usize::MAX, SeqCst), false);
        for bytes in 0..usize::MAX - left.load(SeqCst) {
            left.store(usize::MAX, SeqCst);
            case(&|| left.store(bytes, SeqCst), true);
        }
    }
}

/// Hangs up without a reset, which could overtake the bytes before it.
fn serve_tcp(mut stream: TcpStream, script: &Script, record: &Record) {
    stream.set_nodelay(true).unwrap();
    if script.way == Way::Tls {
        stream.write_all(&framed(0, &[greeting(script)])).unwrap();
        stream.read_exact(&mut [0; 36]).unwrap();
        serve(acceptor().accept(&stream).unwrap(), script, record);
    } else {
        serve(&stream, script, record);
    }
    let _ = (stream.shutdown(Shutdown::Write), stream.read_to_end(&mut Vec::new()));
}

fn acceptor() -> SslAcceptor {
    let (key, mut certificate) = (PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap(), X509::builder().unwrap());
    certificate.set_pubkey(&key).unwrap();
    certificate.set_not_before(&Asn1Time::days_from_now(0).unwrap()).unwrap();
    certificate.set_not_after(&Asn1Time::days_from_now(1).unwrap()).unwrap();
    certificate.sign(&key, MessageDigest::sha256()).unwrap();
    let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
    acceptor.set_certificate(&certificate.build()).and_then(|()| acceptor.set_private_key(&key)).unwrap();
    acceptor.build()
}

fn serve(mut stream: impl Read + Write, script: &Script, record: &Record) -> Option<()> {
    let mut exchange = |number: u8, payloads: &[Vec<u8>]| {
        let bytes = framed(number, payloads);
        let count = bytes.len().min(record.bytes_left.load(SeqCst));
        // Later connections are not cut.
        let left = if count < bytes.len() { usize::MAX } else { record.bytes_left.load(SeqCst) - count };
        record.bytes_left.store(left, SeqCst);
        stream.write_all(&bytes[..count]).ok().filter(|()| count == bytes.len())?;
        let mut header = [0; 4];
        stream.read_exact(&mut header).ok()?;
        let mut payload = vec![0; u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize];
        stream.read_exact(&mut payload).ok().map(|()| (header[3] + 1, payload))
    };
    let mut number = 0;
    let first = Vec::from_iter((script.way != Way::Tls).then(|| greeting(script)));
    for said in [&first[..]].into_iter().chain(script.challenges.chunks(1)) {
        let answer;
        (number, answer) = exchange(number, said)?;
        record.login.lock().push(answer);
    }
    let mut reply = vec![ok(0, USUAL)];
    let mut session = Session::default();
    loop {
        let payload;
        (number, payload) = exchange(number, &reply)?;
        let text = String::from_utf8_lossy(&payload[1..]);
        let command = match payload[0] {
            0x01 => return None,
            0x03 => text.into(),
            0x0e => "ping".into(),
            0x16 => format!("prepare {text}"),
            0x17 => format!("execute {}", payload[1]),
            0x19 => "close".into(),
            0x1f => "reset".into(),
            other => format!("command {other}"),
        };
        reply = (script.answer)(&command).unwrap_or_else(|| session.answer(&command));
        record.commands.lock().push(command);
    }
}

fn greeting(script: &Script) -> Vec<u8> {
    let mut flags = Flags::all();
    flags.set(Flags::CLIENT_SESSION_TRACK, script.has_tracker);
    let [a, b, c, d] = flags.bits().to_le_bytes();
    let middle = [0, a, b, 45, 2, 0, c, d, 21];
    [&b"\x0a8.4.0\0\x07\0\0\0abcdefgh"[..], &middle, &[0; 10], b"123456789012\0mysql_native_password\0"].concat()
}

/// The little that it remembers of a connection.
#[derive(Default)]
struct Session {
    last_id: u8,
    open_ids: Vec<u8>,
    insert_id: u64,
    has_canary: bool,
}

impl Session {
    /// An INSERT makes the insert id 7. A CALL uses up a statement's id.
    fn answer(&mut self, command: &str) -> Payloads {
        let (verb, rest) = command.split_once(' ').unwrap_or((command, ""));
        match verb {
            "close" => return Vec::new(),
            "reset" => *self = Self { last_id: self.last_id, ..Self::default() },
            "prepare" => {
                self.last_id += 1;
                self.open_ids.push(self.last_id);
                return prepared(self.last_id, 0, 0);
            }
            "execute" if !self.open_ids.contains(&rest.parse().unwrap()) => return vec![error(1243)],
            "CALL" => self.last_id += 1,
            "INSERT" => self.insert_id = 7,
            "DO" if let Some(id) = rest.strip_prefix("LAST_INSERT_ID(") => {
                self.insert_id = id.trim_end_matches(')').parse().unwrap();
            }
            "SET" if rest.starts_with("@rustpool_canary") => self.has_canary = true,
            "SET" if rest.starts_with("session_track") => {
                return vec![tracked(&[(0, strings(&[b"session_track_state_change", b"ON"])), (2, b"1".into())])];
            }
            "SELECT" => return self.select(rest),
            _ => {}
        }
        vec![ok(0, USUAL)]
    }

    fn select(&self, list: &str) -> Payloads {
        let canary = u8::from(self.has_canary);
        let row = if list.starts_with("@@character_set") {
            "utf8mb4|utf8mb4_bin|".into()
        } else if list.starts_with("@@read_only a") {
            format!("0|0|8.4.0|1048576|host|0|0|d||1|1|100|{canary}|;utf8mb4{}", ";1".repeat(17))
        } else if list.starts_with(|first: char| first.is_ascii_digit()) {
            list[..1].into()
        } else {
            self.insert_id.to_string()
        };
        text_result(&row.split('|').map(str::as_bytes).collect::<Vec<_>>())
    }
}
