//! Opens and closes connections: every host, every address, within one deadline.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::connection::{Connection, Fault};
use super::error::{Error, Result};
use super::hosts::Hosts;
use super::kill::Trace;
use super::login::log_in;
use super::route::Route;
use super::tls::TlsClient;
use super::transport::Address;
use crate::config::{Config, Endpoint, Invalid, Secret};
use crate::protocol::handshake::Greeting;
use crate::sys::wait::{self, Scheduler, Wait};
use crate::sys::{random, resolve};

/// How long a server that is slow to hang up is waited for.
const GOODBYE: Duration = Duration::from_secs(1);

/// What follows a login. If it fails, the next address is tried.
type SetUp<'a, T> = dyn Fn(&mut Connection, &Login, &Wait) -> Result<T> + 'a;

/// One that has just succeeded.
pub struct Login {
    pub greeting: Greeting,
    /// Another address is left to try.
    pub has_alternative: bool,
}

/// Serves all pools that may share connections.
pub struct Connector {
    /// For logins that no caller has asked for: the last password that worked, until the server refuses it.
    trusted: Mutex<Option<Secret>>,
    tls: Option<TlsClient>,
    route: Route,
    socket_folders: [PathBuf; 2],
    hosts: Mutex<Hosts>,
}

/// As whom to log in, and to which database.
#[derive(Clone, Copy)]
struct Account<'a> {
    config: &'a Config,
    /// A caller's own.
    password: Option<&'a Secret>,
}

impl Connector {
    pub fn new(config: &Config, shared_dir: &Path) -> std::result::Result<Self, Invalid> {
        let no_cipher =
            |_| Invalid("attribute PDO::MYSQL_ATTR_SSL_CIPHER must name at least one of OpenSSL's ciphers".into());
        let tls = config
            .server
            .tls
            .clone()
            .map(|tls| TlsClient::new(tls, config.host_max.is_some()))
            .transpose()
            .map_err(no_cipher)?;
        let count = config.server.endpoints.len();
        // Many workers open one connection each, so they must not all start with the same host.
        let hosts = if config.balance {
            Hosts::balanced(count, random::generator().usize(..count))
        } else {
            Hosts::preferring(count)
        };
        Ok(Self {
            trusted: (!config.has_password_closure).then(|| config.server.password.clone()).into(),
            tls,
            route: Route::default(),
            socket_folders: [shared_dir.into(), std::env::temp_dir()],
            hosts: hosts.into(),
        })
    }

    pub fn last_password(&self) -> Option<Secret> {
        self.trusted.lock().clone()
    }

    /// Whether `open` can do without a password.
    pub fn has_password(&self) -> bool {
        self.trusted.lock().is_some()
    }

    /// What a connection of another process must have, to be like one that this one would open. May read files.
    pub fn route(&self, config: &Config) -> u64 {
        self.route.recent(&config.server, self.tls.as_ref())
    }

    pub fn open<T>(
        &self,
        config: &Config,
        password: Option<&Secret>,
        scheduler: &dyn Scheduler,
        set_up: &SetUp<T>,
    ) -> Result<(Connection, T)> {
        let endpoints = &config.server.endpoints;
        let wait = Wait::until(scheduler, wait::deadline(config.connect_timeout));
        let order = self.hosts.lock().order(Instant::now());
        let mut failures = Vec::new();
        for (tried, host) in order.into_iter().enumerate() {
            let started = Instant::now();
            let left = endpoints.len() - tried;
            match self.open_host(Account { config, password }, &endpoints[host], left > 1, &share(&wait, left), set_up)
            {
                Ok(opened) => {
                    self.hosts.lock().note_success(host);
                    return Ok(opened);
                }
                Err(error) => {
                    self.hosts.lock().note_failure(host, started.elapsed(), Instant::now());
                    failures.push((&endpoints[host], error));
                }
            }
        }
        // What a server said tells more than a host that was not reached.
        let (_, telling) =
            failures.iter().min_by_key(|(_, error)| error.code == Error::CANNOT_CONNECT).expect("one host at least");
        let mut error = telling.clone();
        if failures.len() > 1 {
            let each: Vec<_> =
                failures.iter().map(|(endpoint, error)| format!("{} ({endpoint})", error.text())).collect();
            error.message = each.join("; ").into();
        }
        Err(error)
    }

    /// Logs in to kill what a process that has died may have left running. Fails only if the login does.
    pub fn kill_orphan(
        &self,
        config: &Config,
        password: Option<&Secret>,
        orphan: Trace,
        scheduler: &dyn Scheduler,
    ) -> Result<()> {
        // Under `balance` it may be on any host, and each login leads to the next.
        let most_logins = if config.balance { config.server.endpoints.len() } else { 1 };
        for _ in 0..most_logins {
            let (mut other, ()) = self.open(config, password, scheduler, &|_, _, _| Ok(()))?;
            let wait = Wait::until(scheduler, wait::deadline(Some(config.reply_timeout())));
            let is_its_server = orphan.kill_orphan(&mut other, &config.server.user, &wait);
            quit(other, config, scheduler);
            if is_its_server == Ok(true) {
                break;
            }
        }
        Ok(())
    }

    /// Closes the connection, and stops a statement that may still be running on it. False if that could not be tried.
    pub fn close(&self, connection: Connection, trace: Trace, config: &Config, scheduler: &dyn Scheduler) -> bool {
        if !matches!(connection.fault, Some(Fault::TimedOut | Fault::Abandoned)) {
            quit(connection, config, scheduler);
            return true;
        }
        let address = connection.address.clone();
        // First, so that no limit on connections is passed.
        drop(connection);
        let wait = Wait::until(scheduler, wait::deadline(config.connect_timeout));
        let Ok((mut other, _)) = self.log_in(Account { config, password: None }, &address, &wait) else {
            return false;
        };
        let _best_effort = trace.kill(&mut other, &wait);
        quit(other, config, scheduler);
        true
    }

    fn open_host<T>(
        &self,
        account: Account,
        endpoint: &Endpoint,
        has_other_host: bool,
        wait: &Wait,
        set_up: &SetUp<T>,
    ) -> Result<(Connection, T)> {
        let mut addresses = addresses(endpoint, wait)?;
        if account.config.balance {
            random::generator().shuffle(&mut addresses);
        }
        let mut failure = Error::client(Error::CANNOT_CONNECT, "The host has no address");
        for (tried, address) in addresses.iter().enumerate() {
            let left = addresses.len() - tried;
            let wait = share(wait, left);
            let has_alternative = has_other_host || left > 1;
            let error = match self.log_in(account, address, &wait) {
                Ok((mut connection, greeting)) => {
                    match set_up(&mut connection, &Login { greeting, has_alternative }, &wait) {
                        Ok(outcome) => return Ok((connection, outcome)),
                        Err(error) => {
                            connection.quit(&wait);
                            error
                        }
                    }
                }
                Err(error) => error.at_login(),
            };
            if failure.code == Error::CANNOT_CONNECT {
                failure = error;
            }
        }
        Err(failure)
    }

    fn log_in(&self, account: Account, address: &Address, wait: &Wait) -> Result<(Connection, Greeting)> {
        let no_password = || Error::client(Error::CANNOT_CONNECT, "Not tried, as the password has been refused");
        let password = account.password.cloned().or_else(|| self.trusted.lock().clone()).ok_or_else(no_password)?;
        let config = account.config;
        let read_route = || config.host_max.map(|_| self.route.read(&config.server, self.tls.as_ref()));
        let route = read_route();
        let mut outcome = self.try_versions(config, &password, address, route, wait);
        if let Ok((connection, _)) = &mut outcome {
            // If a file has changed meanwhile, nobody knows which content has counted.
            connection.route = route.filter(|_| route == read_route());
        }
        let mut trusted = self.trusted.lock();
        match &outcome {
            Ok(_) if account.password.is_some() => *trusted = Some(password),
            Err(error) if Error::PASSWORD_REFUSALS.contains(&error.code) => _ = trusted.take_if(|it| *it == password),
            _ => {}
        }
        outcome
    }

    fn try_versions(
        &self,
        config: &Config,
        password: &Secret,
        address: &Address,
        route: Option<u64>,
        wait: &Wait,
    ) -> Result<(Connection, Greeting)> {
        let attempt = |handshake| log_in(config, password, address, handshake, &self.socket_folders, wait);
        let Some(tls) = &self.tls else { return attempt(None) };
        let Address::Tcp { host, .. } = address else { return Err(Error::tls("TLS needs TCP")) };
        let (last, earlier) = tls.attempts().split_last().expect("one at least");
        for versions in earlier {
            match attempt(Some(tls.prepare(host, *versions, route)?)) {
                Err(error) if error.code == Error::TLS => {}
                outcome => return outcome,
            }
        }
        attempt(Some(tls.prepare(host, *last, route)?))
    }
}

fn addresses(endpoint: &Endpoint, wait: &Wait) -> Result<Vec<Address>> {
    let (host, port) = match endpoint {
        Endpoint::Socket(path) => return Ok(vec![Address::Unix(path.clone())]),
        Endpoint::Tcp { host, port } => (host, *port),
    };
    match resolve::addresses(host, wait.scheduler, wait.deadline) {
        Ok(ips) => Ok(ips.into_iter().map(|ip| Address::Tcp { host: host.clone(), ip, port }).collect()),
        Err(why) => {
            let message = format!("php_network_getaddresses: getaddrinfo for {host} failed: {why}");
            Err(Error::client(Error::CANNOT_CONNECT, message))
        }
    }
}

fn quit(mut connection: Connection, config: &Config, scheduler: &dyn Scheduler) {
    connection.quit(&Wait::until(scheduler, wait::deadline(Some(GOODBYE.min(config.reply_timeout())))));
}

/// An equal part of the time that is left, so that a silent host leaves time for the others.
fn share<'a>(wait: &Wait<'a>, candidates: usize) -> Wait<'a> {
    let now = Instant::now();
    let deadline = wait.deadline.map(|deadline| now + deadline.saturating_duration_since(now) / candidates as u32);
    Wait { deadline, ..*wait }
}
