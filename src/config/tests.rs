use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::settings::MAX_NAME_BYTES;
use super::*;

fn parse_as(dialect: Dialect, dsn: &str, options: &[(&'static str, Value)]) -> Result<Config, Invalid> {
    let options = options.iter().map(|(key, value)| ((*key).into(), value.clone())).collect();
    Config::parse(
        &Spec { dsn: dsn.into(), dialect, max: 10, options },
        &Environment { default_socket: "/default.sock".into(), ..Environment::default() },
    )
}

fn parse(dsn: &str) -> Result<Config, Invalid> {
    parse_as(Dialect::Strict, dsn, &[])
}

fn tcp(host: &str, port: u16) -> Endpoint {
    Endpoint::Tcp { host: host.into(), port }
}

fn text(value: &str) -> Value {
    Value::Text(value.into())
}

fn random_text(rng: &mut fastrand::Rng, alphabet: &str, length: std::ops::Range<usize>) -> String {
    let letters: Vec<char> = alphabet.chars().collect();
    (0..rng.usize(length)).map(|_| letters[rng.usize(..letters.len())]).collect()
}

#[test]
fn every_spelling_of_a_dsn_gives_the_same_config() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let password = format!("{}.", random_text(&mut rng, "ab9;=:/?#@%+& é'\\", 0..12));
        let (user, database, port) =
            (random_text(&mut rng, "uv@:é", 1..6), random_text(&mut rng, "db_/?", 1..6), rng.u16(1..));
        let mut parts = [
            ("host", "db1,db2:7".to_owned()),
            ("port", port.to_string()),
            ("dbname", database.clone()),
            ("user", user.clone()),
            ("password", password.replace(';', ";;")),
        ];
        rng.shuffle(&mut parts);
        let typed = parts.map(|(key, value)| {
            let key = if rng.bool() { key.to_uppercase() } else { key.to_owned() };
            format!("{}{key}={value}", random_text(&mut rng, " \t\n", 0..3))
        });
        let config = parse(&format!(" MySQL:{}{}\r\n", typed.join(";"), if rng.bool() { ";" } else { "" })).unwrap();
        assert_eq!(config.server.password.reveal(), password);
        assert_eq!(config.server.endpoints, [tcp("db1", port), tcp("db2", 7)]);
        assert_eq!((&config.server.user, config.server.database.as_ref()), (&user, Some(&database)));

        let [user, password, database] =
            [&user, &password, &database].map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
        let url = format!("mariadb://{user}:{password}@db1:{port},db2:7/{database}?serverVersion=8.0&charset=utf8mb4");
        assert_eq!(parse(&url).unwrap(), config);
    }
}

#[test]
fn a_badly_escaped_password_is_never_repeated() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..5000 {
        let password = format!(
            "{}Hush77{}",
            random_text(&mut rng, "1;=:/?#@%&[", 0..4),
            random_text(&mut rng, "1;=:/?#@%&[", 0..4)
        );
        for dsn in [format!("mysql:host=h;password={password};user=u"), format!("mysql://u:{password}@h/db")] {
            let shown = match parse(&dsn) {
                Ok(config) => format!("{config:?}"),
                Err(error) => error.0,
            };
            assert!(!shown.to_lowercase().contains("hush77"), "{dsn} showed {shown}");
        }
    }
}

#[test]
fn localhost_is_the_socket_unless_a_port_or_tls_says_otherwise() {
    let endpoint = |dialect, dsn| parse_as(dialect, dsn, &[]).unwrap().server.endpoints.remove(0);
    let socket = |path: &str| Endpoint::Socket(path.into());
    assert_eq!(endpoint(Dialect::Strict, "mysql:host=localhost"), socket("/default.sock"));
    assert_eq!(endpoint(Dialect::Strict, "mysql:unix_socket=/s"), socket("/s"));
    assert_eq!(endpoint(Dialect::Strict, "mysql:host=localhost;port=9"), tcp("localhost", 9));
    assert_eq!(endpoint(Dialect::Strict, "mysql://localhost"), tcp("localhost", 3306));
    assert_eq!(endpoint(Dialect::Strict, "mysql:host=127.0.0.1;unix_socket=/s"), tcp("127.0.0.1", 3306));
    assert_eq!(endpoint(Dialect::Strict, "mysql://[::1]:9"), tcp("::1", 9));
    assert_eq!(endpoint(Dialect::Strict, "mysql:host=::1"), tcp("::1", 3306));
    assert_eq!(endpoint(Dialect::PdoMysql, "mysql:host=localhost;port=9;other=1;junk"), socket("/default.sock"));
    assert_eq!(endpoint(Dialect::PdoMysql, "mysql:host=localhost;ssl_mode=required"), tcp("localhost", 3306));
}

#[test]
fn refusals_name_their_cause() {
    for (dsn, cause) in [
        ("pgsql:host=h", "must start with mysql:"),
        ("mysql:host=h;database=x", "\"database\""),
        ("mysql:host=h;port=0", "port"),
        ("mysql:host=h,", "host"),
        ("mysql:host=a;host=b", "twice"),
        ("mysql:host=h;charset=x'y", "charset"),
        ("mysql:host=h\0", "NUL"),
        ("mysql:host=h;ssl-mode=preferred", "never downgraded"),
        ("mysql:host=h;ssl_mode=disabled;ssl_ca=/ca", "contradicts"),
        ("mysql:unix_socket=/s;ssl_mode=required", "unix_socket"),
        (&format!("mysql:{}", ";".repeat(8192)), "limit is 8192"),
    ] {
        let message = parse(dsn).unwrap_err().0;
        assert!(message.contains(cause), "{dsn}: {message}");
    }
    for (key, value) in [
        ("timeout", Value::Float(f64::NAN.to_bits())),
        ("timeout", Value::Int(-1)),
        ("keepalive", Value::Int(0)),
        ("min_idle", Value::Int(11)),
        ("statement_cache", text("1.5")),
        ("reset", text("never")),
        ("init", Value::List(vec![Value::Int(1)])),
        ("timout", Value::Int(1)),
        ("PDO::ATTR_PREFETCH", Value::Int(1)),
    ] {
        let message = parse_as(Dialect::Strict, "mysql:host=h", &[(key, value)]).unwrap_err().0;
        assert!(message.contains(key), "{key}: {message}");
    }
}

#[test]
fn options_may_come_from_the_environment_as_strings() {
    let typed = [
        ("timeout", text(" 0.5")),
        ("ping_on_return", text("False")),
        ("host_max", text("8")),
        ("reset", text("Always")),
    ];
    let config = parse_as(Dialect::Strict, "mysql:host=h", &typed).unwrap();
    assert_eq!(config.timeout, Some(Duration::from_millis(500)));
    assert_eq!((config.ping_on_return, config.host_max, config.always_reset), (false, Some(8), true));
}

#[test]
fn every_spelling_of_the_replicas_gives_the_same_config() {
    let with = |value| parse_as(Dialect::Strict, "mysql:host=db;port=7", &[("replicas", value)]).unwrap();
    let list = |items: &[&str]| Value::List(items.iter().map(|item| text(item)).collect());
    let config = with(list(&["a", "b:8", "[::1]"]));
    assert_eq!(config.replicas, [tcp("::1", 7), tcp("a", 7), tcp("b", 8)]);
    for typed in ["a,b:8,[::1]", " b:8, a:7,\t[::1]:7,\r\n", "a b:8 ::1 a"] {
        assert_eq!(with(text(typed)), config, "{typed}");
    }
    assert_eq!(with(list(&["a, b:8", "", "[::1]"])), config);
    for none in [Value::Null, text(""), text(" , "), list(&[])] {
        assert_eq!(with(none), parse("mysql:host=db;port=7").unwrap());
    }
}

#[test]
fn a_replica_that_is_no_host_is_refused_and_not_repeated() {
    let many: Vec<_> = (0..33).map(|number| format!("r{number}")).collect();
    for typed in ["a:0", "a:port", "a;b", "mysql://app:Hush77@a", "app:Hush77@a", &many.join(",")] {
        let message = parse_as(Dialect::Strict, "mysql:host=h", &[("replicas", text(typed))]).unwrap_err().0;
        assert!(message.contains("replicas") && !message.contains("Hush77"), "{typed}: {message}");
    }
}

#[test]
fn a_replicas_name_fits_the_limit_and_keeps_its_port() {
    let options =
        [("name", text(&"é".repeat(MAX_NAME_BYTES / 2))), ("replicas", text(&format!("{}:9", "r".repeat(200))))];
    let config = parse_as(Dialect::Strict, "mysql:host=h", &options).unwrap();
    let name = replicas::of_replicas(&config).next().unwrap().name;
    assert!(name.len() <= MAX_NAME_BYTES && name.starts_with('é') && name.ends_with("r:9"), "{name}");
}

#[test]
fn any_tls_setting_turns_tls_on_and_verifies_by_default() {
    let verify =
        |dsn: &str, options: &[_]| parse_as(Dialect::Strict, dsn, options).unwrap().server.tls.map(|tls| tls.verify);
    let no_check = ("PDO::MYSQL_ATTR_SSL_VERIFY_SERVER_CERT", Value::Bool(false));
    assert_eq!(verify("mysql:host=h", &[]), None);
    assert_eq!(verify("mysql:host=h", &[("PDO::MYSQL_ATTR_SSL_CA", Value::Null)]), None);
    assert_eq!(verify("mysql:host=h;ssl-ca=/ca", &[("PDO::MYSQL_ATTR_SSL_CA", Value::Null)]), Some(Verify::Identity));
    assert_eq!(verify("mysql:host=h;ssl_ca=/ca", &[no_check]), Some(Verify::Nothing));
    assert_eq!(verify("mysql://h?ssl-mode=REQUIRED", &[]), Some(Verify::Nothing));
    assert_eq!(verify("mysql://h?ssl-mode=required&ssl-ca=/ca", &[]), Some(Verify::Authority));
}

#[test]
fn other_drivers_tls_spellings_keep_their_meaning() {
    use Verify::*;
    for (url, expected) in [
        ("mysql2://h?reconnect=true&encoding=utf8mb4", None),
        ("jdbc:mysql://h?useSSL=false&verifyServerCertificate=true&characterEncoding=UTF-8", None),
        ("mysql://h?useSSL=true", Some(Nothing)),
        ("mysql://h?verifyServerCertificate=true&useSSL=true", Some(Authority)),
        ("jdbc:mariadb://h?useSsl=true", Some(Identity)),
        ("jdbc:mariadb://h?trustServerCertificate=true&useSsl=true", Some(Nothing)),
        ("jdbc:mariadb://h?useSsl=true&disableSslHostnameVerification=true", Some(Authority)),
        ("mysql://h?sslMode=VerifyFull", Some(Identity)),
        ("mysql://h?sslca=/ca", Some(Identity)),
        ("mysql://h?sslca=/ca&sslverify=false", Some(Nothing)),
        ("mysql+pymysql://h?ssl_ca=/ca&ssl_check_hostname=false", Some(Authority)),
        ("mysql://h?ssl-mode=verify_identity&ssl=true", Some(Identity)),
        ("mysql://h?sslmode=require&sslverify=true", Some(Identity)),
        ("mysql://h?sslmode=verify-ca&ssl_verify_identity=true", Some(Identity)),
        ("mysql://h?tls=true&ssl_check_hostname=false", Some(Authority)),
    ] {
        assert_eq!(parse(url).unwrap().server.tls.map(|tls| tls.verify), expected, "{url}");
    }
    for (url, cause) in [
        ("mysql://h?useSSL=false&sslmode=require", "contradict"),
        ("mysql://h?ssl=true&useSSL=false", "contradict"),
        ("mysql://h?ssl_verify_identity=true&ssl_verify_cert=false", "contradict"),
        ("mysql://h?ssl=", "true or false"),
        ("mysql+ssl://h", "must start with"),
        ("mysql://h?tls=custom", "tls in the URL"),
        ("mysql://h?sslmode=strict", "sslmode in the URL"),
        ("postgres://h", "must start with"),
    ] {
        assert!(parse(url).unwrap_err().0.contains(cause), "{url}");
    }
    let is_optional = |url| parse(url).unwrap().server.tls.unwrap().is_optional;
    assert_eq!(
        ["mysql://h?sslmode=prefer", "mysql://h?sslmode=prefer&requireSSL=true"].map(is_optional),
        [true, false]
    );
}

#[test]
fn the_takeover_prefers_the_keys_that_pdo_would_read() {
    let server = |dsn: &str| parse_as(Dialect::PdoMysql, dsn, &[]).unwrap().server;
    for key in [" host", "HOST", "host ", "junk;host"] {
        assert_eq!(server(&format!("mysql:{key}=h")).endpoints, [tcp("h", 3306)], "{key}");
        assert_eq!(server(&format!("mysql:{key}=x;host=h;{}=x", key.to_uppercase())).endpoints, [tcp("h", 3306)]);
        assert_eq!(
            server(&format!("mysql:{}=gbk", key.to_lowercase().replace("host", "Charset"))).charset,
            Charset::Servers
        );
    }
    for tail in ["junk;ssl_mode=required", "sslmode=require", "sslmode=prefer;ssl-ca=/ca"] {
        assert!(server(&format!("mysql:host=h;{tail}")).tls.is_some(), "{tail}");
    }
    let read = server("mysql:host=a; host=h;password=;;a;;;sslmode=prefer;user=u");
    assert_eq!(
        (read.endpoints, read.password.reveal(), &*read.user, read.tls),
        (vec![tcp("h", 3306)], ";a;", "u", None)
    );
}

#[test]
fn the_takeovers_connections_last_a_minute_by_default() {
    let lifetime = |dialect, options| parse_as(dialect, "mysql:host=h", options).unwrap().max_lifetime;
    let off = [("max_lifetime", Value::Null)];
    assert_eq!(lifetime(Dialect::PdoMysql, &[]), Some(Duration::from_secs(60)));
    assert_eq!(lifetime(Dialect::PdoMysql, &off), None);
    assert_eq!(lifetime(Dialect::Strict, &[]), Some(Duration::from_secs(1800)));
}
