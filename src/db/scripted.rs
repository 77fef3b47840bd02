//! A server on loopback that answers as a test tells it to, and can stop in the middle of any packet.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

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
    config: Arc<Config>,
    connector: Connector,
    _folder: tempfile::TempDir,
}

impl Server {
    /// Serves one connection after the other, until the tests end.
    pub fn start(script: Script) -> Self {
        let (folder, record) = (tempfile::tempdir().unwrap(), Arc::new(Record::default()));
        record.bytes_left.store(usize::MAX, SeqCst);
        let (shared, path) = (record.clone(), folder.path().join("socket"));
        let place = if script.way == Way::Unix {
            let listener = UnixListener::bind(&path).unwrap();
            std::thread::spawn(move || {
                listener.incoming().flatten().for_each(|stream| _ = serve(stream, &script, &shared))
            });
            format!("unix_socket={}", path.display())
        } else {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let place = format!(
                "host={};ssl_mode={}",
                listener.local_addr().unwrap(),
                if script.way == Way::Tls { "required" } else { "" }
            );
            std::thread::spawn(move || {
                listener.incoming().flatten().for_each(|stream| serve_tcp(stream, &script, &shared))
            });
            place
        };
        let dsn = format!("mysql:{place};dbname=d;user=u;password={PASSWORD}").into();
        let spec = Spec { dsn, dialect: Dialect::Strict, max: 1, options: Vec::new() };
        let config = Config::parse(&spec, &Environment::default()).unwrap();
        Self {
            record,
            connector: Connector::new(&config, folder.path()).unwrap(),
            config: config.into(),
            _folder: folder,
        }
    }

    pub fn open(&self) -> Result<Connection> {
        self.connector
            .open(&self.config, Some(&self.config.server.password), &Blocking)
            .inspect(|_| _ = self.commands())
    }

    /// Since the last call, or the last login.
    pub fn commands(&self) -> Vec<String> {
        std::mem::take(&mut self.record.commands.lock())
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
        record.bytes_left.fetch_sub(count, SeqCst);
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
        let mut commands = record.commands.lock();
        reply = (script.answer)(&command).unwrap_or_else(|| usual(&command, (commands.len() + 1) as u8));
        commands.push(command);
    }
}

fn greeting(script: &Script) -> Vec<u8> {
    let mut flags = Flags::all();
    flags.set(Flags::CLIENT_SESSION_TRACK, script.has_tracker);
    let [a, b, c, d] = flags.bits().to_le_bytes();
    let middle = [0, a, b, 45, 2, 0, c, d, 21];
    [&b"\x0a8.4.0\0\x07\0\0\0abcdefgh"[..], &middle, &[0; 10], b"123456789012\0mysql_native_password\0"].concat()
}

/// A prepared statement's id is its position among the recorded commands.
fn usual(command: &str, position: u8) -> Payloads {
    match command {
        "close" => Vec::new(),
        _ if command.starts_with("prepare") => prepared(position, 0, 0),
        _ if command.starts_with("SET session_track") => {
            vec![tracked(&[(0, strings(&[b"character_set_client", b"utf8mb4"])), (2, b"1".into())])]
        }
        _ if command.starts_with("SELECT @@character_set") => text_result(&[b"utf8mb4", b"utf8mb4_bin", b""]),
        _ if command.starts_with("SELECT @@version,") => {
            text_result(&[b"8.4.0", b"1048576", b"host", b"0", b"0", b"0", b"utf8mb4", b"", b"d", b""])
        }
        _ => vec![ok(0, USUAL)],
    }
}
