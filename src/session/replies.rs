//! The server's replies to the settings that a connection has run since its last reset.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::settings::{Settings, digest, texts};
use crate::protocol::WholeResult;
use crate::sql::{MOST_SETTING_BYTES, Setting};

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Replies {
    /// Each with a digest of its setting and of the settings before that.
    kept: Vec<([u8; 32], WholeResult)>,
    bytes: usize,
}

impl Replies {
    pub fn get(&self, before: &Settings, setting: &Arc<Setting>) -> Option<&WholeResult> {
        if self.kept.is_empty() {
            return None;
        }
        let wanted = key(before, setting);
        self.kept.iter().find(|(key, _)| *key == wanted).map(|(_, reply)| reply)
    }

    pub fn add(&mut self, before: &Settings, setting: &Arc<Setting>, reply: WholeResult) {
        if reply.status.is_in_transaction() {
            return;
        }
        let entry = (key(before, setting), reply);
        let bytes = self.bytes + borsh::object_length(&entry).expect("it only counts");
        if bytes <= MOST_SETTING_BYTES && self.kept.iter().all(|(key, _)| *key != entry.0) {
            self.bytes = bytes;
            self.kept.push(entry);
        }
    }
}

/// The database counts only if the setting depends on it, so that a reply serves all tenants.
fn key(before: &Settings, setting: &Arc<Setting>) -> [u8; 32] {
    digest(&(texts(&before.sets), texts(&[before.applied(setting, false)])))
}
