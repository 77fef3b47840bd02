//! What an inspection concludes about an account's views, triggers and routines.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// No view or trigger keeps session state.
    Clean = 1,
    /// None of those that could be read does.
    Incomplete,
    KeepsState,
    /// Nothing could be read.
    Failed,
}

impl Verdict {
    pub fn from_number(number: u32) -> Self {
        let known = [Self::Clean, Self::Incomplete, Self::KeepsState];
        known.into_iter().find(|verdict| *verdict as u32 == number).unwrap_or(Self::Failed)
    }
}
