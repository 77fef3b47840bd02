//! One result of a query, read to its end.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::column::Column;
use super::packets::Status;
use super::row::Format;

#[derive(Clone, Debug, Default, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct WholeResult {
    /// Empty for a statement that returns no rows.
    pub columns: Arc<[Column]>,
    pub format: Format,
    /// As they came.
    pub rows: Vec<u8>,
    pub row_count: u64,
    /// As at its end.
    pub status: Status,
}

impl From<Status> for WholeResult {
    fn from(status: Status) -> Self {
        Self { status, ..Self::default() }
    }
}
