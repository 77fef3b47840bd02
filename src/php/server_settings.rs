//! What php.ini says for the takeover of one server, with its entries in `rustpool.per_host`.

use std::borrow::Cow;

use super::ini;
use crate::config::per_host::Options;
use crate::config::{self, Dialect, Invalid, POOL_OPTIONS, Spec, Value};

/// The entries for a server. Later ones win.
#[derive(Default)]
pub struct ServerSettings(Vec<Options>);

impl ServerSettings {
    pub fn find(dsn: &[u8]) -> Result<Self, Invalid> {
        let Some(per_host) = ini::per_host()? else { return Ok(Self::default()) };
        let endpoints = config::endpoints(dsn, &ini::environment());
        Ok(Self(per_host.entries_for(&endpoints).into_iter().cloned().collect()))
    }

    pub fn is_taken_over(&self) -> Result<bool, Invalid> {
        match self.last("takeover") {
            Some(text) => ini::read_switch("takeover", text),
            None => ini::switch("rustpool.takeover"),
        }
    }

    /// `own` are the caller's options, which win. `read_timeout` is a link's own, in the place of mysqlnd's setting.
    pub fn spec(
        &self,
        dsn: Vec<u8>,
        own: Vec<(Cow<'static, str>, Value)>,
        read_timeout: Option<i64>,
    ) -> Result<Spec, Invalid> {
        let max = self.last("max").map_or_else(ini::max, ini::read_max)?;
        let mut options = ini::options(read_timeout);
        for entry in &self.0 {
            // `init` would otherwise add to the earlier value.
            options.retain(|(earlier, _)| entry.iter().all(|(key, _)| key != earlier));
            for (key, text) in entry.iter().filter(|(key, _)| POOL_OPTIONS.contains(&key.as_str())) {
                options.push((key.clone().into(), ini::option_value(key, text.clone())));
            }
        }
        options.extend(own);
        Ok(Spec { dsn, dialect: Dialect::PdoMysql, max, options })
    }

    fn last(&self, wanted: &str) -> Option<Vec<u8>> {
        self.0.iter().flatten().rfind(|(key, _)| key == wanted).map(|(_, text)| text.clone())
    }
}
