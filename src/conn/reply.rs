//! The reply to a query of the pool's own, with its cells as text.

use std::sync::Arc;

use crate::protocol::row::{self, Format};
use crate::protocol::{Bytes, Codec, Column, Status};

pub struct Reply {
    pub status: Status,
    pub rows: Vec<Vec<Option<String>>>,
}

impl Reply {
    pub(super) fn without_rows(status: Status) -> Self {
        Self { status, rows: Vec::new() }
    }

    pub(super) fn with_rows(status: Status, columns: Option<Arc<[Column]>>, codec: &mut Codec) -> Self {
        let columns = columns.unwrap_or_default();
        let mut bytes = Bytes::default();
        codec.take_rows(&mut bytes);
        let mut rows = Vec::new();
        let mut rest: &[u8] = &bytes;
        while let Some(row) = rest.get(row::HEADER..) {
            let mut cells = Vec::with_capacity(columns.len());
            let length = row::split(row, &columns, Format::Text, |_, cell| cells.push(cell.map(|at| text(&row[at]))));
            rest = &row[length.unwrap_or(row.len())..];
            rows.push(cells);
        }
        Self { status, rows }
    }

    /// A cell of the first row.
    pub fn cell(&self, index: usize) -> Option<&str> {
        self.rows.first()?.get(index)?.as_deref()
    }
}

/// A wide character set puts zero bytes between ASCII letters.
fn text(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).replace('\0', "")
}
