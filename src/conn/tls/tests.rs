//! Records against OpenSSL, against RFC 8448, and against what no honest server sends.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use once_cell::sync::Lazy;
use openssl::ssl::{Ssl, SslContext, SslFiletype, SslMethod, SslStream, SslVersion};

use super::key::{Aead, Key, TAG_BYTES, Wiped};
use super::records::Records;
use super::secrets::{self, Keys};

const SUITES: [&str; 6] = [
    "TLS_AES_128_GCM_SHA256",
    "TLS_AES_256_GCM_SHA384",
    "TLS_CHACHA20_POLY1305_SHA256",
    "ECDHE-ECDSA-AES128-GCM-SHA256",
    "ECDHE-ECDSA-AES256-GCM-SHA384",
    "ECDHE-ECDSA-CHACHA20-POLY1305",
];

/// A key and its certificate.
static PEM: Lazy<Vec<u8>> = Lazy::new(|| {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout - -out -";
    Command::new("openssl").args(arguments.split(' ')).output().unwrap().stdout
});

fn pem_file() -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&PEM).unwrap();
    file
}

type Bytes = Rc<RefCell<VecDeque<u8>>>;

/// One end of a link in memory. It takes and gives few bytes at a time, and often none.
#[derive(Clone, Default)]
struct Pipe {
    incoming: Bytes,
    outgoing: Bytes,
    rng: Option<fastrand::Rng>,
}

impl Pipe {
    fn other_end(&self) -> Self {
        Self { incoming: self.outgoing.clone(), outgoing: self.incoming.clone(), rng: None }
    }

    fn most(&mut self, length: usize) -> io::Result<usize> {
        let most = self.rng.as_mut().map_or(length, |rng| rng.choice([0, 1, 4, 700, 20_000]).unwrap().min(length));
        if most == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(most) }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.incoming.borrow().len());
        let most = self.most(length)?;
        self.incoming.borrow_mut().read(&mut buffer[..most])
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let most = self.most(bytes.len())?;
        self.outgoing.borrow_mut().write(&bytes[..most])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn client_ssl(suite: &str) -> Ssl {
    let mut context = SslContext::builder(SslMethod::tls_client()).unwrap();
    context.set_keylog_callback(secrets::note);
    if suite.starts_with("TLS_") {
        context.set_ciphersuites(suite).unwrap();
    } else {
        context.set_max_proto_version(Some(SslVersion::TLS1_2)).unwrap();
        context.set_cipher_list(suite).unwrap();
    }
    let mut ssl = Ssl::new(&context.build()).unwrap();
    secrets::collect(&mut ssl);
    ssl
}

/// The client's side is `None` if its keys cannot be taken.
fn handshake(suite: &str) -> (Option<Records<Pipe>>, SslStream<Pipe>) {
    let pem = pem_file();
    let mut context = SslContext::builder(SslMethod::tls_server()).unwrap();
    context.set_certificate_chain_file(pem.path()).unwrap();
    context.set_private_key_file(pem.path(), SslFiletype::PEM).unwrap();
    let pipe = Pipe::default();
    let mut server = SslStream::new(Ssl::new(&context.build()).unwrap(), pipe.other_end()).unwrap();
    let mut client = SslStream::new(client_ssl(suite), pipe.clone()).unwrap();
    assert!((0..4).any(|_| client.connect().is_ok() & server.accept().is_ok()), "{suite}");
    assert_eq!(client.ssl().current_cipher().unwrap().name(), suite);
    (secrets::take(client.ssl()).map(|keys| Records::new(pipe, keys)), server)
}

/// As a hand-over does it.
fn moved<S>(records: Records<S>) -> Records<S> {
    let (socket, packed) = records.pack();
    Records::unpack(socket, borsh::from_slice(&borsh::to_vec(&packed).unwrap()).unwrap())
}

/// What can be read, and the error that ends it.
fn drain(reader: &mut impl Read) -> (Vec<u8>, ErrorKind) {
    let mut bytes = Vec::new();
    let error = reader.read_to_end(&mut bytes).unwrap_err();
    (bytes, error.kind())
}

#[test]
fn each_suite_talks_to_openssl_and_moves_at_any_byte() {
    let mut rng = fastrand::Rng::with_seed(1);
    for suite in SUITES {
        let (records, mut server) = handshake(suite);
        let mut records = records.unwrap();
        records.socket.rng = Some(rng.fork());
        for length in [1, 2, 100, 16_383, 16_384, 16_385, 70_000] {
            let text: Vec<u8> = (0..length).map(|_| rng.u8(..3)).collect();
            let mut rest = &text[..];
            while !rest.is_empty() {
                if let Ok(count) = records.write(rest) {
                    rest = &rest[count..];
                    records = moved(records);
                }
            }
            assert_eq!(drain(&mut server), (text.clone(), ErrorKind::WouldBlock), "{suite}");
            server.write_all(&text).unwrap();
            let mut echo = Vec::<u8>::new();
            while echo.len() < length {
                let mut buffer = vec![0; rng.usize(1..9000)];
                match records.read(&mut buffer) {
                    Ok(count) => echo.extend(&buffer[..count]),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock, "{suite}"),
                }
                records = moved(records);
            }
            assert!(echo == text, "{suite}");
        }
        records.socket.rng = None;
        server.shutdown().unwrap();
        assert_eq!(drain(&mut records), (vec![], ErrorKind::ConnectionAborted), "{suite}");
    }
}

#[test]
fn another_cipher_stays_with_openssl() {
    assert!(handshake("ECDHE-ECDSA-AES128-SHA256").0.is_none());
}

#[test]
fn no_byte_of_an_altered_cut_repeated_or_misplaced_record_is_read() {
    for suite in SUITES {
        let (records, mut server) = handshake(suite);
        let mut records = records.unwrap();
        assert_eq!(drain(&mut records).1, ErrorKind::WouldBlock);
        let pipe = records.socket.clone();
        let [first, second] = [b"one", b"two"].map(|text| {
            server.write_all(text).unwrap();
            Vec::from(pipe.incoming.take())
        });
        let packed = borsh::to_vec(&records.pack().1).unwrap();
        let read = |parts: &[&[u8]]| {
            pipe.incoming.replace(parts.concat().into());
            let (text, error) = drain(&mut Records::unpack(pipe.clone(), borsh::from_slice(&packed).unwrap()));
            (String::from_utf8(text).unwrap(), error == ErrorKind::WouldBlock)
        };
        assert_eq!(read(&[&first, &second]), ("onetwo".into(), true));
        assert_eq!(read(&[&first, &first]), ("one".into(), false), "{suite}");
        assert_eq!(read(&[&second, &first]), ("".into(), false), "{suite}");
        let filler = [0; 20_000];
        for bit in 0..8 * first.len() {
            let mut altered = first.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(read(&[&altered, &second, &filler]), ("".into(), false), "{suite}, bit {bit}");
            assert_eq!(read(&[&first[..bit / 8]]), ("".into(), true), "{suite}");
        }
        for length in [0, 15, 16_641, u16::MAX] {
            assert_eq!(read(&[&[23, 3, 3], &length.to_be_bytes()]), ("".into(), false), "{suite}, {length}");
        }
    }
}

fn key_of(secret: &str) -> Key {
    Key::of_tls13(Aead::Aes128Gcm, Wiped(hex::decode(secret).unwrap())).unwrap()
}

// RFC 8448, section 3.
const CLIENT_SECRET: &str = "9e40646ce79a7f9dc05af8889bce6552875afa0b06df0087f792ebb7c17504a5";
const SERVER_SECRET: &str = "a11af9f05531f856ad47116b45a950328204b4f44bfb6b3a4b4f1f3fcb631643";
const TICKET_RECORD: &str = "17030300de3a6b8f90414a97d6959c3487680de5134a2b240e6cffac116e95d41d6af8f6b580dcf3d11d63c758db\
    289a015940252f55713e061dc13e078891a38efbcf5753ad8ef170ad3c7353d16d9da773b9ca7f2b9fa1b6c0d4a3d03f75e09c30ba1e62972ac4\
    6f75f7b981be63439b2999ce13064615139891d5e4c5b406f16e3fc181a77ca475840025db2f0a77f81b5ab05b94c01346755f69232c86519d86\
    cbeeac87aac347d143f9605d64f650db4d023e70e952ca49fe5137121c74bc2697687e248746d6df353005f3bce18696129c8153556b3b6c6779\
    b37bf15985684f";
const CLIENT_RECORD: &str = "1703030043a23f7054b62c94d0affafe8228ba55cbefacea42f914aa66bcab3f2b9819a8a5b46b395bd54a9a2044\
    1e2b62974e1f5a6292a2977014bd1e3deae63aeebb21694915e4";
const SERVER_RECORD: &str = "17030300432e937e11ef4ac740e538ad36005fc4a46932fc3225d05f82aa1b36e30efaf97d90e6dffc602dcb501a\
    59a8fcc49c4bf2e5f0a21c0047c2abf332540dd032e167c2955d";

fn rfc_client() -> Records<Pipe> {
    Records::new(Pipe::default(), Keys { writing: key_of(CLIENT_SECRET), reading: key_of(SERVER_SECRET) })
}

#[test]
fn the_records_of_rfc_8448_are_written_and_read() {
    let text: Vec<u8> = (0..50).collect();
    let mut records = rfc_client();
    records.write_all(&text).unwrap();
    assert_eq!(hex::encode(Vec::from(records.socket.outgoing.take())), CLIENT_RECORD);
    records.socket.incoming.replace(hex::decode([TICKET_RECORD, SERVER_RECORD].concat()).unwrap().into());
    assert_eq!(drain(&mut records), (text, ErrorKind::WouldBlock));
}

/// What is read of records that the server's key has sealed. Each is given with its type and its padding. After an
/// empty one, which is not sent, the server goes on with its next key.
fn read_sealed(inner_texts: &[&[u8]]) -> (Vec<u8>, ErrorKind) {
    let mut key = key_of(SERVER_SECRET);
    let mut records = rfc_client();
    for text in inner_texts {
        if text.is_empty() {
            key.update().unwrap();
            continue;
        }
        let [high, low] = ((text.len() + TAG_BYTES) as u16).to_be_bytes();
        let header = [23, 3, 3, high, low];
        let mut text = text.to_vec();
        let tag = key.seal(&header, &mut text).unwrap();
        records.socket.incoming.borrow_mut().extend([&header[..], &text, &tag].concat());
    }
    drain(&mut records)
}

#[test]
fn only_data_tickets_and_key_updates_may_follow_a_handshake() {
    const DATA: &[u8] = b"ok\x17";
    let longest = [&[7; 16_384][..], b"\x17"].concat();
    assert_eq!(read_sealed(&[&longest]), (vec![7; 16_384], ErrorKind::WouldBlock));
    let accepted: [&[&[u8]]; 5] = [
        &[b"ok\x17\0\0\0"],
        &[b"\x17", DATA],
        &[b"\x04\0\x16", b"\0\x02a\x16", b"b\x04\0\0\x01c\x16", DATA],
        &[b"\x18\0\0\x01\0\x16", b"", DATA],
        &[b"\x18\0\0\x01\x16", b"\x01\x16", b"", DATA],
    ];
    for records in accepted {
        assert_eq!(read_sealed(records), (b"ok".into(), ErrorKind::WouldBlock), "{records:?}");
    }
    let refused: [&[&[u8]]; 13] = [
        &[b"\0\0\0"],
        &[&[&[7], &longest[..]].concat()],
        &[&[&longest[..], &[0]].concat()],
        &[b"\x01\x14"],
        &[b"\x16"],
        &[b"\x0d\0\0\0\x16"],
        &[b"\x04\x01\0\0\x16"],
        &[b"\x04\0\0\x02a\x16"],
        &[b"\x18\0\0\x01\x02\x16", b""],
        &[b"\x18\0\0\x02\0\0\x16", b""],
        &[b"\x18\0\0\x01\0\x04\0\0\0\x16", b""],
        &[&b"\x17"[..]; 33],
        &[&b"\x04\0\0\0\x16"[..]; 33],
    ];
    for records in refused {
        assert_eq!(read_sealed(&[records, &[DATA]].concat()), (vec![], ErrorKind::InvalidData), "{records:?}");
    }
    assert_eq!(read_sealed(&[DATA, b"\x02\x28\x15", DATA]), (b"ok".into(), ErrorKind::ConnectionAborted));
}

#[test]
fn a_key_that_has_sealed_enough_is_updated_or_else_worn() {
    let mut keys = [CLIENT_SECRET; 2].map(key_of);
    keys.iter_mut().for_each(|key| key.sequence = (1 << 23) - 1);
    let [writing, reading] = keys;
    let mut client = Records::new(Pipe::default(), Keys { writing, reading: key_of(SERVER_SECRET) });
    let mut server = Records::new(client.socket.other_end(), Keys { writing: key_of(SERVER_SECRET), reading });
    let mut lengths = Vec::new();
    for _ in 0..3 {
        client.write_all(b"a").unwrap();
        lengths.push(client.socket.outgoing.borrow().len());
        assert_eq!(drain(&mut server).0, b"a");
    }
    assert_eq!((lengths, client.is_worn()), (vec![23, 27 + 23, 23], false));
    let [mut writing, reading] = [(); 2].map(|()| Key::of_tls12(Aead::Aes128Gcm, &[1; 16], &[2; 4]));
    writing.sequence = 1 << 23;
    assert!(Records::new((), Keys { writing, reading }).is_worn());
}

/// The bindings cannot send a KeyUpdate, and OpenSSL's own program does so for a line with `k` or `K`.
#[test]
fn openssls_key_updates_are_followed_and_answered() {
    let pem = pem_file();
    let mut command = Command::new("timeout");
    command.args("60 stdbuf -oL openssl s_server -accept 127.0.0.1:0 -naccept 1 -msg -cert".split(' ')).arg(pem.path());
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let stream = client_ssl(SUITES[1]).connect(socket.try_clone().unwrap()).unwrap();
    let mut records = Records::new(socket, secrets::take(stream.ssl()).unwrap());
    // It drops a command that comes before its end of the handshake is over.
    records.write_all(b"up\n").unwrap();
    lines.find(|line| line == "up").unwrap();
    for (command, answers) in [(b"k\n", 0), (b"K\n", 1), (b"K\n", 1)] {
        // It reads a command only from one whole write.
        input.write_all(command).unwrap();
        lines.find(|line| line.starts_with(">>>") && line.ends_with("KeyUpdate")).unwrap();
        writeln!(input, "down").unwrap();
        let mut word = [0; 5];
        records.read_exact(&mut word).unwrap();
        records = moved(records);
        records.write_all(b"up\n").unwrap();
        let heard = lines.by_ref().take_while(|line| line != "up");
        assert_eq!((&word, heard.filter(|line| line.ends_with("KeyUpdate")).count()), (b"down\n", answers));
    }
    drop((records, stream));
    server.wait().unwrap();
}
