//! String literals that the server reads back as the same bytes.

use borsh::{BorshDeserialize, BorshSerialize};

/// The character sets that differ in whether a backslash or a backtick can be a character's second byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Charset {
    /// All in which an ASCII byte is always itself, such as utf8mb4 and latin1.
    AsciiSafe,
    Big5,
    Gbk,
    Sjis,
    /// Any of the above.
    Unknown,
}

impl Charset {
    pub fn named(name: &[u8]) -> Self {
        let known = [
            ("big5", Self::Big5),
            ("gbk", Self::Gbk),
            ("gb18030", Self::Gbk),
            ("sjis", Self::Sjis),
            ("cp932", Self::Sjis),
        ];
        let found = known.into_iter().find(|(known, _)| name.eq_ignore_ascii_case(known.as_bytes()));
        found.map_or(Self::AsciiSafe, |(_, charset)| charset)
    }
}

/// How the server reads string literals at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Escaping {
    pub backslashes: bool,
    pub charset: Charset,
}

impl Default for Escaping {
    fn default() -> Self {
        Self { backslashes: true, charset: Charset::AsciiSafe }
    }
}

impl Escaping {
    pub fn new(charset: &[u8], sql_mode: &[u8]) -> Self {
        let mut escaping = Self { backslashes: true, charset: Charset::named(charset) };
        escaping.set_sql_mode(sql_mode);
        escaping
    }

    pub fn set_sql_mode(&mut self, sql_mode: &[u8]) {
        self.backslashes = !sql_mode.split(|byte| *byte == b',').any(|mode| mode == b"NO_BACKSLASH_ESCAPES");
    }

    /// True when every `Escaping` quotes `text` alike.
    pub fn is_irrelevant_to(text: &[u8]) -> bool {
        text.iter().all(|byte| byte.is_ascii() && escape(*byte).is_none())
    }

    /// True when every `Escaping` reads `sql` alike.
    pub fn all_read_alike(sql: &[u8]) -> bool {
        sql.is_ascii() && !sql.contains(&b'\\')
    }

    fn is_lead(self, byte: u8) -> bool {
        match self.charset {
            Charset::Big5 => matches!(byte, 0xa1..=0xf9),
            Charset::Gbk => matches!(byte, 0x81..=0xfe),
            Charset::Sjis => matches!(byte, 0x81..=0x9f | 0xe0..=0xfc),
            Charset::AsciiSafe | Charset::Unknown => false,
        }
    }

    /// Two if `text` starts with a double-byte character, otherwise one.
    pub(super) fn step(self, text: &[u8]) -> usize {
        let is_pair = match (self.charset, text) {
            (Charset::Big5, &[lead, 0x40..=0x7e | 0xa1..=0xfe, ..])
            | (Charset::Gbk, &[lead, 0x40..=0x7e | 0x80..=0xfe, ..])
            | (Charset::Sjis, &[lead, 0x40..=0x7e | 0x80..=0xfc, ..]) => self.is_lead(lead),
            _ => false,
        };
        1 + usize::from(is_pair)
    }

    pub fn quote(self, mut text: &[u8], prefix: &str) -> Vec<u8> {
        let mut literal = Vec::with_capacity(prefix.len() + text.len() + 8);
        literal.extend(prefix.bytes().chain([b'\'']));
        while let Some(&byte) = text.first() {
            if self.charset == Charset::Unknown && self.backslashes && !byte.is_ascii() {
                let (run, rest) = text.split_at(text.iter().position(u8::is_ascii).unwrap_or(text.len()));
                // Any of these could pair with the coming backslash. Escaped, none does, in any character set.
                match rest.first().copied().and_then(escape) {
                    Some(_) => literal.extend(run.iter().flat_map(|byte| [b'\\', *byte])),
                    None => literal.extend_from_slice(run),
                }
                text = rest;
                continue;
            }
            let step = self.step(text);
            match escape(byte) {
                _ if step == 2 => literal.extend_from_slice(&text[..2]),
                _ if !self.backslashes && byte == b'\'' => literal.extend_from_slice(b"''"),
                Some(letter) if self.backslashes => literal.extend_from_slice(&[b'\\', letter]),
                // A stray first byte would otherwise swallow the backslash of the next escape.
                None if self.backslashes && self.is_lead(byte) => literal.extend_from_slice(&[b'\\', byte]),
                _ => literal.push(byte),
            }
            text = &text[step..];
        }
        literal.push(b'\'');
        literal
    }
}

/// A name in backticks. It must be ASCII or UTF-8.
pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn escape(byte: u8) -> Option<u8> {
    match byte {
        0 => Some(b'0'),
        b'\n' => Some(b'n'),
        b'\r' => Some(b'r'),
        0x1a => Some(b'Z'),
        b'\\' | b'\'' | b'"' => Some(byte),
        _ => None,
    }
}
