//! The pools of this process, which outlive requests.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::fast::RandomState;
use parking_lot::{Mutex, MutexGuard};

use super::backend::MySql;
use super::pool::Pool;
use crate::config::{self, Config, Endpoint, Environment, Invalid, Spec};
use crate::conn::Connector;
use crate::pool::{self, Mode};
use crate::sys::fork::PerProcess;

type Group = pool::Group<MySql>;

const MAX_POOLS: usize = 1024;
/// How long an exit waits for connections to say goodbye.
const EXIT_PATIENCE: Duration = Duration::from_millis(250);

static REGISTRY: PerProcess<Mutex<Registry>> = PerProcess::new();

#[derive(Default)]
struct Registry {
    pools: HashMap<Arc<Config>, Arc<Pool>>,
    /// By what their pools have in common.
    groups: HashMap<Arc<Config>, Arc<Group>>,
    /// Spares a later request the parsing.
    by_spec: HashMap<Spec, Parsed, RandomState>,
}

struct Parsed {
    pool: Weak<Pool>,
    /// What `localhost` has stood for, if it was used. Each virtual host of one process can have its own.
    default_socket: Option<Arc<str>>,
}

pub enum Refusal {
    Invalid(Invalid),
    Unavailable(String),
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.get_or_init(Mutex::default).lock()
}

/// `environment` is read only when the spec has to be parsed. `default_socket` reads that one field of it.
pub fn find_by_spec(
    spec: Spec,
    default_socket: impl FnOnce() -> String,
    environment: impl FnOnce() -> Environment,
) -> Result<Arc<Pool>, Refusal> {
    let known = registry().by_spec.get(&spec).and_then(|it| Some((it.pool.upgrade()?, it.default_socket.clone())));
    if let Some((pool, socket)) = known
        && socket.is_none_or(|socket| *socket == default_socket())
    {
        return Ok(pool);
    }
    let environment = environment();
    let config = Config::parse(&spec, &environment).map_err(Refusal::Invalid)?;
    // A relative path means another file in another script.
    let session = &config.session;
    let has_paths =
        config.server.tls.is_some() || session.local_infile_directory.is_some() || session.server_public_key.is_some();
    let is_local = config.server.endpoints.contains(&Endpoint::Socket(environment.default_socket.clone()));
    let default_socket = is_local.then(|| environment.default_socket.as_str().into());
    let pool = find(config.into(), &environment)?;
    let mut registry = registry();
    if registry.by_spec.len() >= 2 * MAX_POOLS {
        registry.by_spec.clear();
    }
    if !has_paths {
        registry.by_spec.insert(spec, Parsed { pool: Arc::downgrade(&pool), default_socket });
    }
    Ok(pool)
}

pub fn find(config: Arc<Config>, environment: &Environment) -> Result<Arc<Pool>, Refusal> {
    find_in(&mut registry(), config, environment)
}

fn find_in(registry: &mut Registry, config: Arc<Config>, environment: &Environment) -> Result<Arc<Pool>, Refusal> {
    if let Some(pool) = registry.pools.get(&config) {
        return Ok(pool.clone());
    }
    let replicas = config::of_replicas(&config).map(|replica| find_in(registry, replica.into(), environment));
    let replicas = replicas.collect::<Result<_, _>>()?;
    if registry.pools.len() >= MAX_POOLS {
        // Twice, as a replica's pool is in use until its primary's has gone.
        for _ in 0..2 {
            registry.pools.retain(|_, pool| Arc::strong_count(pool) > 1 || pool.usage().total > 0);
        }
        registry.groups.retain(|_, group| Arc::strong_count(group) > 1 || group.has_connections());
        registry.by_spec.retain(|_, parsed| parsed.pool.strong_count() > 0);
    }
    if registry.pools.len() >= MAX_POOLS {
        let why = format!("this process already has {MAX_POOLS} pools that are in use or have open connections");
        return Err(Refusal::Unavailable(format!("{}: {why}", config.name)));
    }
    let group = match registry.groups.entry(config.shared_part().into()) {
        Entry::Occupied(known) => known.get().clone(),
        Entry::Vacant(new) => {
            let group = new_group(new.key().clone(), &config.name, Mode::Pooling, &environment.shared_dir)?;
            new.insert(group).clone()
        }
    };
    let pool = Pool::new(config.clone(), group, replicas, &environment.shared_dir);
    registry.pools.insert(config, pool.clone());
    Ok(pool)
}

/// By name.
pub fn pools() -> Vec<Arc<Pool>> {
    let mut pools: Vec<_> = registry().pools.values().cloned().collect();
    pools.sort_by(|a, b| a.config().name.cmp(&b.config().name));
    pools
}

/// A pool of one with the same settings, whose connection closes when it is returned.
pub fn dedicated(like: &Config, shared_dir: &Path) -> Result<Arc<Pool>, Refusal> {
    let config = Arc::new(Config {
        max: 1,
        min_idle: 0,
        leak_after: None,
        multiplex: false,
        replicas: Vec::new(),
        ..like.clone()
    });
    let group = new_group(config.clone(), &like.name, Mode::Dedicated, shared_dir)?;
    Ok(Pool::new(config, group, Vec::new(), shared_dir))
}

fn new_group(config: Arc<Config>, name: &str, mode: Mode, shared_dir: &Path) -> Result<Arc<Group>, Refusal> {
    let connector = Connector::new(&config, shared_dir).map_err(Refusal::Invalid)?;
    Group::new(config, MySql::new(connector), mode, shared_dir)
        .map_err(|why| Refusal::Unavailable(format!("{name}: {why}")))
}

/// Closes every connection, without waiting long for a silent server.
pub fn shut_down() {
    let Some(registry) = REGISTRY.get() else { return };
    let Registry { groups, .. } = std::mem::take(&mut *registry.lock());
    groups.values().for_each(Group::shut_down);
    pool::finish_jobs(EXIT_PATIENCE);
}
