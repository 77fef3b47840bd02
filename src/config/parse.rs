//! From a constructor's arguments to checked settings.

use std::time::Duration;

use super::invalid::{Invalid, invalid};
use super::server::Server;
use super::settings::{Config, MAX_CONNECTIONS, MAX_NAME_BYTES};
use super::spec::{Dialect, Environment, Spec};
use super::{dsn, options, replicas};

/// Only a login notices a locked or dropped account, and these applications expect one in each request.
const TAKEOVER_LIFETIME: Duration = Duration::from_secs(60);

impl Config {
    pub fn parse(spec: &Spec, environment: &Environment) -> Result<Self, Invalid> {
        if !(1..=MAX_CONNECTIONS).contains(&spec.max) {
            return Err(invalid!("$max must be from 1 to {MAX_CONNECTIONS}, not {}", spec.max));
        }
        let mut dsn = dsn::parse(&spec.dsn, spec.dialect)?;
        let mut config = Self::with_defaults(spec.max.unsigned_abs() as usize);
        if spec.dialect == Dialect::PdoMysql {
            config.max_lifetime = Some(TAKEOVER_LIFETIME);
        }
        let apply = if spec.dialect == Dialect::Strict { options::apply } else { options::apply_as_pdo_mysql };
        for (key, value) in &spec.options {
            apply(&mut config, &mut dsn, key, value)?;
        }
        // pdo_mysql only ever turns it off.
        if spec.dialect == Dialect::PdoMysql && config.session.autocommit == Some(true) {
            config.session.autocommit = None;
        }
        // The default wait must not cut short a login that the application is ready to wait for.
        let has = |wanted| spec.options.iter().any(|(key, _)| key == wanted);
        if spec.dialect == Dialect::PdoMysql && has("PDO::ATTR_TIMEOUT") && !has("timeout") {
            config.timeout = config.timeout.max(config.connect_timeout.map(|limit| limit + Duration::from_secs(1)));
        }
        // `multiplex` is already the user's word that the SQL shows all of a session's state.
        if config.multiplex && !has("reset") {
            config.always_reset = false;
        }
        if config.min_idle > config.max {
            return Err(invalid!("option \"min_idle\" must not be above $max ({})", config.max));
        }
        let session = &mut config.session;
        let tls = &mut dsn.tls;
        let of_session = [&mut session.local_infile_directory, &mut session.server_public_key];
        let of_tls = [&mut tls.ca, &mut tls.ca_directory, &mut tls.cert, &mut tls.key];
        for path in of_session.into_iter().chain(of_tls).flatten() {
            environment.make_absolute(path)?;
        }
        config.server = Server::new(dsn, spec.dialect, environment)?;
        replicas::complete(&mut config.replicas, &config.server);
        if config.name.is_empty() && config.has_password_closure {
            return Err(invalid!(
                "a Closure as \"password\" needs the option \"name\", which then tells this pool from others"
            ));
        }
        if config.name.is_empty() {
            config.name = config.server.label();
            config.name.truncate(config.name.floor_char_boundary(MAX_NAME_BYTES));
        }
        Ok(config)
    }
}
