//! A column's definition. It stays one allocation: mysql_common's own takes five, and a third of a short query's CPU.

use std::io;
use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::ParseBuf;

use super::packets;

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub kind: ColumnType,
    pub flags: ColumnFlags,
    pub decimals: u8,
    pub collation: u16,
    /// The most bytes that a value can have.
    pub length: u32,
    /// It comes from a table in some database.
    pub has_schema: bool,
    payload: Box<[u8]>,
    table: Range<u32>,
    name: Range<u32>,
}

impl Column {
    pub(super) fn parse(payload: &[u8]) -> Option<Self> {
        let mut rest = ParseBuf(payload);
        let mut text = || {
            let (length, end) = (packets::string(&mut rest)?.len(), payload.len() - rest.len());
            Some((end - length) as u32..end as u32)
        };
        let (_catalog, schema, table, _real_table, name, _real_name) =
            (text()?, text()?, text()?, text()?, text()?, text()?);
        // Their length, and two spare bytes at the end.
        let &[12, first, second, a, b, c, d, kind, low, high, decimals, _, _, ..] = rest.0 else { return None };
        Some(Self {
            kind: kind.try_into().ok()?,
            flags: ColumnFlags::from_bits_retain(u16::from_le_bytes([low, high])),
            decimals,
            collation: u16::from_le_bytes([first, second]),
            length: u32::from_le_bytes([a, b, c, d]),
            has_schema: !schema.is_empty(),
            payload: payload.into(),
            table,
            name,
        })
    }

    pub fn name(&self) -> &[u8] {
        &self.payload[self.name.start as usize..self.name.end as usize]
    }

    pub fn table(&self) -> &[u8] {
        &self.payload[self.table.start as usize..self.table.end as usize]
    }

    /// As it came.
    pub(super) fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.payload.len()
    }
}

impl BorshSerialize for Column {
    fn serialize<W: io::Write>(&self, writer: &mut W) -> io::Result<()> {
        self.payload.serialize(writer)
    }
}

impl BorshDeserialize for Column {
    fn deserialize_reader<R: io::Read>(reader: &mut R) -> io::Result<Self> {
        Self::parse(&Vec::deserialize_reader(reader)?).ok_or(io::ErrorKind::InvalidData.into())
    }
}
