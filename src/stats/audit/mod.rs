//! What the option `audit` records, in a file of fixed size that all processes write to without a lock.

mod account;
mod findings;
mod load;

pub use account::{Account, AuditFile, MOST_ACCOUNTS, StoredCode};
pub use findings::{Finding, Tally};
pub use load::{Measure, Spread};
