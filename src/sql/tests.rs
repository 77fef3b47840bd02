//! What is a setting, and what holds for any bytes.

use std::time::Duration;

use super::lex::Token;
use super::placeholder::{Placeholder, Scanner};
use super::*;

const SERVERS: [&str; 4] = ["8.4.2", "5.7.44", "10.11.6-MariaDB", ""];
/// Random texts are made of these and of single bytes.
const PARTS: &str = "SET|SELECT|USE|DO|SHOW|NAMES|CHARACTER SET|SESSION|TRANSACTION|sql_mode|time_zone|DEFAULT|NULL|\
    GET_LOCK(|RELEASE_LOCK(|ROW_COUNT()|IF(|CONCAT(|FROM|INTO|AS|CREATE TABLE|LOCK TABLES|statement|a|1|@|@@|@a|=|:=|,|.|(|)|\
    ;|?|:|'|\"|`|\\|'x'|/*|*/|/*!|/*!50000|/*!99999|/*M!|/*+|-- |#|\n| | | ";

fn on_mysql(bytes: &[u8]) -> Sql<'_> {
    Sql { dialect: Dialect::of(SERVERS[0]), ..Sql::plain(bytes) }
}

fn only_setting(sql: &str) -> Setting {
    let mut all = settings(on_mysql(sql.as_bytes()), false).unwrap_or_else(|| panic!("no setting: {sql}"));
    all.pop().unwrap()
}

fn names<'a>(variables: impl IntoIterator<Item = &'a Variable>) -> String {
    let name = |variable: &Variable| match variable {
        Variable::System(name) => name.to_string(),
        Variable::User(name) => format!("@{}", name.escape_ascii()),
        other => format!("{other:?}"),
    };
    variables.into_iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_setting_is_known_with_what_it_reads_and_writes() {
    const TEXT: &str = "character_set_client collation_connection sql_mode";
    const NAMES: &str = "character_set_client character_set_results collation_connection";
    for (sql, reads, writes) in [
        ("set names 'utf8mb4' collate 'utf8mb4_unicode_ci';", "", NAMES),
        ("SET CHARACTER SET utf8", "Database", NAMES),
        (" /* it's \\ é */ SET\n\t`time_zone`=\"+00:00\" ;; \n", "", "time_zone"),
        (
            "/*!40101 SET @@SQL_MODE := ANSI, LOCAL max_statement_time = 0.5 */ -- why",
            "",
            "max_statement_time sql_mode",
        ),
        (
            "SET time_zone = ?, @@session.tx_read_only = DEFAULT /*M! , insert_id = 1 */",
            "",
            "time_zone transaction_read_only",
        ),
        ("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "", "transaction_isolation"),
        ("SET max_join_size = -1", "", "max_join_size sql_big_selects"),
        ("SET optimizer_switch = 'index_merge=off'", "optimizer_switch", "optimizer_switch"),
        ("SET sql_mode = (SELECT REPLACE(@@sql_mode, 'A', ''))", TEXT, "sql_mode"),
        ("SET sql_mode = TRIM(BOTH ',' FROM CONCAT(@@global.sql_mode, ','))", TEXT, "sql_mode"),
        ("SET lc_messages = 'é'", TEXT, "lc_messages"),
        ("SET @Trace.id = 5, @`b` = -1.5", "collation_connection", "@b @trace.id"),
        ("SET @a = NULL", &format!("{TEXT} @a"), "@a"),
        ("SET @a = CAST(IF(@b > 2, @b, 0x0f) AS UNSIGNED)", &format!("{TEXT} @a @b"), "@a"),
        ("SELECT @@SESSION.sql_mode AS mode, DATABASE() d LIMIT 1", &format!("{TEXT} Database"), ""),
        ("select version() version", TEXT, ""),
        ("SHOW GLOBAL VARIABLES LIKE 'version'", "version", ""),
    ] {
        let setting = only_setting(sql);
        assert_eq!([names(&setting.reads), names(&setting.writes)], [reads, writes], "{sql}");
    }
    for (sql, name) in [("use shop", "shop"), ("use `shop`;", "shop"), ("USE`a``b c`", "a`b c")] {
        assert_eq!(only_setting(sql).action, Action::Use(name.into()), "{sql}");
    }
}

#[test]
fn comments_do_not_tell_settings_apart() {
    let long = format!("SET /*{}*/ @a = 1", "x".repeat(MOST_SETTING_BYTES));
    for sql in ["SET /* a */ @a = 1 /*b='%27\\'*/", "# c\nSET /**/ @a = 1; -- d", &long] {
        assert_eq!(only_setting(sql).sql, b"SET   @a = 1");
    }
}

#[test]
fn each_statement_of_a_call_is_a_setting_of_its_own() {
    let texts = |sql: &str, is_multiple| {
        let all = settings(on_mysql(sql.as_bytes()), is_multiple)?;
        Some(all.iter().map(|it| it.sql.escape_ascii().to_string()).collect::<Vec<_>>().join("|"))
    };
    assert_eq!(texts("USE a; SET @a = ';' ; -- b", true).unwrap(), "USE a|SET @a = \\';\\'|/**/");
    assert_eq!(texts("USE a; USE b", false), None);
    assert!(texts(&"USE a;".repeat(100), true).is_some());
    assert_eq!(texts(&"USE a;".repeat(101), true), None);
    assert_eq!(texts("SET NAMES gbk; SET @a = 'é'", true), None);
}

#[test]
fn what_only_looks_like_one_is_none() {
    for sql in [
        "",
        "SET",
        "SET @@tx_read_only = 1",
        "SET SESSION time_zone = 'UTC', @@transaction_isolation = 'SERIALIZABLE'",
        "SET TRANSACTION READ ONLY",
        "SET GLOBAL time_zone = 'UTC'",
        "SET @@global.time_zone = 'UTC'",
        "SET time_zone = 'UTC', insert_id = 5",
        "SET time_zone = mine()",
        "SET time_zone = db.concat('a')",
        "SET time_zone = CONCAT(?, ':00')",
        "SET time_zone = 'UTC'; DO 1",
        "SET time_zone = 'UTC';; SET @a = 1",
        "SET time_zone = 'UTC' /*! , insert_id = 1 */",
        "SET time_zone = 'UTC' /*!",
        "SET time_zone = 'UTC\\'",
        "SET @a = NOW()",
        "SET @a = CURRENT_DATE",
        "SET @a = trim ('a')",
        "SET @a = @b := 1",
        "SET @a = @@timestamp",
        "SET @a = @@global.time_zone",
        "SET @a = (SELECT 1 FROM `t`)",
        "SET @a = TRIM((SELECT 'a' FROM 1t))",
        "SET @é = 1",
        "SET sql_select_limit = 00",
        "SET sql_select_limit = 1 - 1",
        "SET sql_auto_is_null = 1",
        "SET version = 'a'",
        "SET STATEMENT time_zone = 'UTC' FOR DO 1",
        "SET NAMES swe7",
        "SET NAMES DEFAULT",
        "SET collation_connection = 'utf16_bin'",
        "SELECT 1",
        "SELECT @@version FROM t",
        "SELECT @@version FOR UPDATE",
        "SELECT @@version INTO @a",
        "SELECT @@global.sql_mode",
        "SELECT @@warning_count",
        "SELECT @@version + CURRENT_DATE",
        "SELECT @a /* b */ + 1",
        "SHOW VARIABLES LIKE 'sql%'",
        "SHOW GLOBAL VARIABLES LIKE 'sql_mode'",
        "USE `é`",
        "USE \"shop\"",
        &format!("SET @a = '{}'", "x".repeat(MOST_SETTING_BYTES)),
    ] {
        assert_eq!(settings(on_mysql(sql.as_bytes()), true), None, "{sql}");
    }
}

fn random_text(rng: &mut fastrand::Rng, most_parts: usize) -> Vec<u8> {
    let parts: Vec<_> = PARTS.split('|').collect();
    let mut text = Vec::new();
    for _ in 0..rng.usize(..=most_parts) {
        if rng.u8(..8) == 0 {
            text.push(rng.u8(..));
        } else {
            text.extend(parts[rng.usize(..parts.len())].bytes());
        }
    }
    text
}

fn random_reading<'a>(rng: &mut fastrand::Rng, bytes: &'a [u8]) -> Sql<'a> {
    let charset = rng.choice(["utf8mb4", "gbk", "big5", "sjis"]).unwrap();
    let sql_mode = rng.choice(["", "NO_BACKSLASH_ESCAPES"]).unwrap();
    let escaping = Escaping::new(charset.as_bytes(), sql_mode.as_bytes());
    Sql { bytes, escaping, dialect: Dialect::of(rng.choice(SERVERS).unwrap()) }
}

fn placeholders(mut sql: &[u8]) -> Vec<&[u8]> {
    let mut scanner = Scanner::default();
    let mut found = Vec::new();
    while let Some((kind, length)) = scanner.next(sql) {
        found.extend((kind != Placeholder::None).then_some(&sql[..length]));
        sql = &sql[length..];
    }
    found
}

/// All that this module can say of a text.
fn examine(sql: Sql) {
    let (effect, reads) = classify(sql);
    std::hint::black_box((
        (pin(sql, effect), hold(sql, effect), syntax(sql), settings(sql, true), lock_calls(sql)),
        (is_select(sql), is_row_count(sql), ends_transaction(sql), only_shows_warnings(sql, reads)),
        (
            has_set_var(sql),
            may_change_server(sql),
            is_simple(sql),
            is_rollback(sql),
            init_pin(sql),
            is_one_set(sql.bytes),
        ),
        (redact(sql.bytes, Some(sql.escaping)), redact(sql.bytes, None)),
    ));
    let mut scanner = Scanner::default();
    let mut rest = sql.bytes;
    while let Some((_, length)) = scanner.next(rest) {
        rest = &rest[length..];
    }
}

#[test]
fn any_bytes_give_tokens_that_add_up_and_no_panic() {
    let mut rng = fastrand::Rng::with_seed(3);
    for round in 0..30_000 {
        let start = ["", "SET @a = ", "SET ", "SELECT ", "SELECT GET_LOCK("][round % 5];
        let text = [start.into(), random_text(&mut rng, 10)].concat();
        let sql = random_reading(&mut rng, &text);
        assert_eq!(sql.tokens().flat_map(|(_, piece)| piece.to_vec()).collect::<Vec<_>>(), text);
        examine(sql);
    }
}

#[test]
fn any_quoted_text_is_one_token_and_holds_no_placeholder() {
    let mut rng = fastrand::Rng::with_seed(4);
    let alphabet = b"'\"`\\?:a-#/*!;@ \n\0\x1a\x81\xa5\xbf\xe0\xff";
    for _ in 0..20_000 {
        let text: Vec<u8> = (0..rng.usize(..12)).map(|_| *rng.choice(alphabet).unwrap()).collect();
        let sql = random_reading(&mut rng, b"");
        for quoting in [sql.escaping, Escaping { charset: Charset::Unknown, ..sql.escaping }] {
            let literal = quoting.quote(&text, "");
            let found: Vec<_> = Sql { bytes: &literal, ..sql }.tokens().collect();
            assert_eq!(found, [(Token::Quoted(b'\''), &literal[..])]);
        }
        let literal = Escaping::default().quote(&text, "");
        let sql = [b"SELECT ?, ", &literal[..], b" AS `a?:b\\`, @x := :Name_1 /* ? */ -- :c\n# ?\n, 1--?"].concat();
        assert_eq!(placeholders(&sql), [&b"?"[..], b":Name_1", b"?"]);
    }
}

#[test]
fn a_settings_value_stays_text_however_a_connection_reads_it() {
    let mut rng = fastrand::Rng::with_seed(8);
    let mut escaped = 0;
    for _ in 0..5000 {
        let value: Vec<u8> = (0..rng.usize(..6)).map(|_| *rng.choice(b"''\\;a\n\xbf").unwrap()).collect();
        let reading = random_reading(&mut rng, b"");
        let text = [&b"SET @a="[..], &reading.escaping.quote(&value, "")].concat();
        let Some([setting]) =
            settings(Sql { bytes: &text, ..reading }, true).and_then(|all| <[_; 1]>::try_from(all).ok())
        else {
            assert!(value.contains(&b'\\') || !value.is_ascii());
            continue;
        };
        let last = random_reading(&mut rng, &setting.sql).tokens().last();
        assert_eq!(last, Some((Token::Quoted(b'\''), &setting.sql[7..])));
        escaped += usize::from(setting.sql != text);
    }
    assert!(escaped > 500);
}

#[test]
fn what_a_scanner_remembers_changes_no_placeholder() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..20_000 {
        let text: Vec<u8> = (0..rng.usize(..12)).map(|_| *rng.choice(b"''\"`\\?/**a").unwrap()).collect();
        let mut rest = &text[..];
        let mut count = 0;
        while let Some((kind, length)) = Scanner::default().next(rest) {
            count += usize::from(kind != Placeholder::None);
            rest = &rest[length..];
        }
        assert_eq!(placeholders(&text).len(), count, "{}", text.escape_ascii());
    }
}

/// A long text: one of the starts, and a few random parts many times over.
fn repetitive(seed: u64, length: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let known =
        ["@a=1,", "/* ?", "'\\", "(", "@a.a", "/*!99999 /*", " statement", "@a=1;SET ", "GET_LOCK(", "/*!*/", "- "];
    let unit = match known.get(seed as usize / 3) {
        Some(unit) => unit.as_bytes().into(),
        None => [random_text(&mut rng, 3), vec![rng.u8(..)]].concat(),
    };
    let start = ["SET ", "SELECT ", "SET @a="][seed as usize % 3];
    start.bytes().chain(unit.into_iter().cycle()).take(length).collect()
}

/// The least of a few tries, in this thread's own CPU time, which other processes do not add to.
fn cost(text: &[u8]) -> Duration {
    let now = || Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime)).unwrap();
    let once = |_| {
        let start = now();
        examine(on_mysql(text));
        now() - start
    };
    (0..2).map(once).min().unwrap()
}

/// Sixteen times the text would take 256 times as long if the time were quadratic.
#[test]
fn time_grows_no_faster_than_the_text() {
    for seed in 0..60 {
        let [short, long] = [1000, 16_000].map(|length| repetitive(seed, length));
        let is_linear = |_| cost(&long) < 64 * cost(&short);
        assert!((0..3).any(is_linear), "{}", short[..40].escape_ascii());
    }
}

#[test]
fn memory_stays_near_the_size_of_the_text() {
    for seed in 0..45 {
        for length in [MOST_SETTING_BYTES, 16 * MOST_SETTING_BYTES] {
            let text = repetitive(seed, length);
            let peak = allocation_counter::measure(|| examine(on_mysql(&text))).bytes_max as usize;
            // The tokens of a text that may be a setting are listed, and such a text is short.
            let bound = if length > MOST_SETTING_BYTES { 2 * length } else { 1 << 20 };
            assert!(peak <= bound, "{peak} bytes for {}", text[..40].escape_ascii());
        }
    }
}
