//! The kinds of findings, and their numbers in the audit's file.

use crate::sql::Pin;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pin(Pin),
    /// A session needs a reset that its connection cannot take, and so keeps that connection as a pin would.
    Unresettable,
    /// A statement asks for what an earlier one has left, and the session could have moved in between.
    EarlierStatement,
    /// A caller borrows while it has another borrowing.
    SecondBorrowing,
    /// It runs a statement while another of its borrowings is pinned.
    SecondConnection,
    /// The same, while two or more are.
    ThirdConnection,
}

impl Kind {
    /// Other processes read the numbers, so new ones go last.
    const OTHERS: [Self; 5] = [
        Self::Unresettable,
        Self::EarlierStatement,
        Self::SecondBorrowing,
        Self::SecondConnection,
        Self::ThirdConnection,
    ];
    const FIRST_OTHER: u8 = 32;

    pub fn number(self) -> u8 {
        match self {
            Self::Pin(pin) => pin.number() as u8,
            _ => {
                Self::FIRST_OTHER + Self::OTHERS.iter().position(|other| *other == self).expect("all are listed") as u8
            }
        }
    }

    pub fn from_number(number: u8) -> Option<Self> {
        match number.checked_sub(Self::FIRST_OTHER) {
            Some(index) => Self::OTHERS.get(usize::from(index)).copied(),
            None => Pin::from_number(number.into()).map(Self::Pin),
        }
    }
}
