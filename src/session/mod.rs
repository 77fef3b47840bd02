//! A borrower's session and a connection's state as two values, and the plan that leads from one to the other.
//! Both change only by being shown commands and replies. No I/O and no clock.

mod defaults;
mod descriptions;
mod earlier;
mod forecast;
mod intent;
mod locks;
mod parameters;
mod pins;
mod plan;
mod preamble;
mod prepared;
mod quoting;
mod replies;
mod reset_cause;
mod settings;
mod state;
mod statements;
mod step;
mod traces;
mod transaction;
mod value;

pub use defaults::{Defaults, assignment};
pub use descriptions::{Description, Descriptions};
pub use forecast::Forecast;
pub use intent::Intent;
pub use locks::{LockCall, Name};
pub use plan::{Goal, plan};
pub use preamble::{Preamble, shortens_life};
pub use prepared::{Prepared, ServerStatements};
pub use quoting::Tracker;
pub use reset_cause::ResetCause;
pub use settings::{Home, Scope, Settings};
pub use state::{ConnectionState, Warnings};
pub use statements::{Held, Key, Statement};
pub use step::Step;
pub use value::Session;

#[cfg(test)]
mod tests;
