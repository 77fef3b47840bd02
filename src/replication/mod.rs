//! Whether a replica gives the answer that its primary would give, and which reads are worth sending there. No I/O.

mod gtid;
mod health;
mod position;
mod read_times;
mod status;
mod unfit;
mod view;

pub use health::Health;
pub use position::Position;
pub use read_times::ReadTimes;
pub use status::{BINLOG_FORMAT_SQL, binlog_status_sql, check_binlog, check_source, replica_status_sql};
pub use unfit::Unfit;
pub use view::View;
