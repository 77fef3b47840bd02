//! The option `audit`: what `multiplex` and `host_max` would do to the borrowers, and the report on that.

mod advice;
mod kind;
mod neighbours;
mod observer;
mod records;
mod report;
mod sizing;
mod verdict;

pub use observer::Observer;
pub use records::Records;
pub use report::report;
pub use verdict::Verdict;
