//! The key of one direction of a connection, which seals or opens its records in their order.

use std::io;

use borsh::{BorshDeserialize, BorshSerialize};
use openssl::cipher::{Cipher, CipherRef};
use openssl::cipher_ctx::{CipherCtx, CipherCtxRef};
use openssl::error::ErrorStack;
use openssl::md::{Md, MdRef};
use openssl::pkey::Id;
use openssl::pkey_ctx::{HkdfMode, PkeyCtx};
use zeroize::Zeroize;

pub const TAG_BYTES: usize = 16;
pub const NONCE_BYTES: usize = 12;
/// RFC 8446, 5.5, allows an AES-GCM key 2^24.5 records.
const MOST_RECORDS: u64 = 1 << 23;

/// OpenSSL's `encrypt_init` or `decrypt_init`.
type Init = fn(&mut CipherCtxRef, Option<&CipherRef>, Option<&[u8]>, Option<&[u8]>) -> Result<(), ErrorStack>;

#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Aead {
    Aes128Gcm,
    Aes256Gcm,
    ChaCha20Poly1305,
}

impl Aead {
    pub fn cipher(self) -> &'static CipherRef {
        match self {
            Self::Aes128Gcm => Cipher::aes_128_gcm(),
            Self::Aes256Gcm => Cipher::aes_256_gcm(),
            Self::ChaCha20Poly1305 => Cipher::chacha20_poly1305(),
        }
    }

    /// That of every suite with this cipher.
    pub fn hash(self) -> &'static MdRef {
        if self == Self::Aes256Gcm { Md::sha384() } else { Md::sha256() }
    }
}

/// Bytes that are wiped when they are dropped.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Wiped(pub Vec<u8>);

impl Wiped {
    pub fn zeros(length: usize) -> Self {
        Self(vec![0; length])
    }
}

impl Drop for Wiped {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

/// It cannot be cloned: two copies would encrypt under the same nonce.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct Key {
    aead: Aead,
    key: Wiped,
    iv: Wiped,
    /// What the next key is derived from. Empty under TLS 1.2.
    secret: Wiped,
    pub(super) sequence: u64,
    /// OpenSSL's own form of the key, made at the first use in each process.
    #[borsh(skip)]
    context: Option<CipherCtx>,
}

impl Key {
    /// The handshake has used it for one record. An `iv` of AES-GCM has four bytes.
    pub fn of_tls12(aead: Aead, key: &[u8], iv: &[u8]) -> Self {
        let mut padded = Wiped::zeros(NONCE_BYTES);
        padded.0[..iv.len()].copy_from_slice(iv);
        Self { aead, key: Wiped(key.into()), iv: padded, secret: Wiped::default(), sequence: 1, context: None }
    }

    pub fn of_tls13(aead: Aead, secret: Wiped) -> io::Result<Self> {
        let key = expand(aead, &secret, "key", aead.cipher().key_length())?;
        let iv = expand(aead, &secret, "iv", NONCE_BYTES)?;
        Ok(Self { aead, key, iv, secret, sequence: 0, context: None })
    }

    /// After a KeyUpdate.
    pub fn update(&mut self) -> io::Result<()> {
        let secret = expand(self.aead, &self.secret, "traffic upd", self.secret.0.len())?;
        *self = Self::of_tls13(self.aead, secret)?;
        Ok(())
    }

    pub fn is_tls13(&self) -> bool {
        !self.secret.0.is_empty()
    }

    pub fn is_worn(&self) -> bool {
        self.sequence >= MOST_RECORDS
    }

    /// How much of its nonce a record carries.
    pub fn explicit_bytes(&self) -> usize {
        if self.is_tls13() || self.aead == Aead::ChaCha20Poly1305 { 0 } else { 8 }
    }

    /// Encrypts `text` in place, and gives its tag. The explicit part of its nonce is the sequence number.
    pub fn seal(&mut self, header: &[u8], text: &mut [u8]) -> io::Result<[u8; TAG_BYTES]> {
        let nonce = self.next_nonce()?;
        let context = self.context(CipherCtxRef::encrypt_init)?;
        let mut tag = [0; TAG_BYTES];
        context.encrypt_init(None, None, Some(&nonce))?;
        context.cipher_update(header, None)?;
        context.cipher_update_inplace(text, text.len())?;
        context.cipher_final(&mut [])?;
        context.tag(&mut tag)?;
        Ok(tag)
    }

    /// Decrypts `text` in place. After a failure it must not be used.
    pub fn open(&mut self, header: &[u8], explicit: &[u8], text: &mut [u8], tag: &[u8]) -> io::Result<()> {
        let mut nonce = self.next_nonce()?;
        nonce[NONCE_BYTES - explicit.len()..].copy_from_slice(explicit);
        let context = self.context(CipherCtxRef::decrypt_init)?;
        context.decrypt_init(None, None, Some(&nonce))?;
        context.set_tag(tag)?;
        context.cipher_update(header, None)?;
        context.cipher_update_inplace(text, text.len())?;
        context.cipher_final(&mut [])?;
        Ok(())
    }

    fn context(&mut self, init: Init) -> io::Result<&mut CipherCtx> {
        match &mut self.context {
            Some(context) => Ok(context),
            none => {
                let mut context = CipherCtx::new()?;
                init(&mut context, Some(self.aead.cipher()), Some(&self.key.0), None)?;
                Ok(none.insert(context))
            }
        }
    }

    fn next_nonce(&mut self) -> io::Result<[u8; NONCE_BYTES]> {
        let mut nonce = [0; NONCE_BYTES];
        nonce[4..].copy_from_slice(&self.sequence.to_be_bytes());
        for (byte, of_iv) in nonce.iter_mut().zip(&self.iv.0) {
            *byte ^= of_iv;
        }
        self.sequence = self.sequence.checked_add(1).ok_or(io::ErrorKind::QuotaExceeded)?;
        Ok(nonce)
    }
}

/// HKDF-Expand-Label of RFC 8446, 7.1, with no context.
fn expand(aead: Aead, secret: &Wiped, label: &str, length: usize) -> io::Result<Wiped> {
    let label = format!("tls13 {label}");
    let info = [&[0, length as u8, label.len() as u8], label.as_bytes(), &[0]].concat();
    let mut output = Wiped::zeros(length);
    let mut hkdf = PkeyCtx::new_id(Id::HKDF)?;
    hkdf.derive_init()?;
    hkdf.set_hkdf_mode(HkdfMode::EXPAND_ONLY)?;
    hkdf.set_hkdf_md(aead.hash())?;
    hkdf.set_hkdf_key(&secret.0)?;
    hkdf.add_hkdf_info(&info)?;
    hkdf.derive(Some(&mut output.0))?;
    Ok(output)
}
