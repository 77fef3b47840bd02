//! The reply to a query of the pool's own, with its cells as text.

use crate::protocol::WholeResult;
use crate::protocol::row::{self, Format};

pub struct Reply {
    pub result: WholeResult,
    pub rows: Vec<Vec<Option<String>>>,
}

impl From<WholeResult> for Reply {
    fn from(result: WholeResult) -> Self {
        let cells = row::all(&result.rows, &result.columns, Format::Text);
        let rows = cells.map(|row| row.into_iter().map(|cell| cell.map(text)).collect()).collect();
        Self { result, rows }
    }
}

impl Reply {
    /// The first row's cells that are not NULL, each after its column's name.
    pub fn named_cells(&self) -> impl Iterator<Item = (String, &str)> {
        let columns = self.result.columns.iter().enumerate();
        columns.filter_map(|(index, column)| Some((text(column.name()), self.cell(index)?)))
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
