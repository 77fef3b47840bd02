<?php

declare(strict_types=1);

namespace RustPool\Testing\Hunt;

use RustPool\Testing\Server;

/** The schema, statements and values that programs are made of. */
final class Catalog
{
    /** MyISAM counts an id in second place from the rows that are there, so a DELETE starts it anew. */
    public const SCHEMA = [
        'CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, u INT UNSIGNED, d DECIMAL(20, 4), f DOUBLE, s VARCHAR(8),
            b BLOB, w DATETIME(3), z TIMESTAMP NULL, y DATE) CHARSET utf8mb4',
        'CREATE TABLE a (g INT DEFAULT 0, id INT AUTO_INCREMENT, s VARCHAR(8), PRIMARY KEY (g, id)) ENGINE MyISAM',
        'CREATE TABLE noisy (n INT)',
        'CREATE TRIGGER noise BEFORE INSERT ON noisy FOR EACH ROW SET @a = NEW.n, lc_time_names = fr_FR',
        "CREATE FUNCTION setter() RETURNS INT DETERMINISTIC BEGIN SET @a = 'f'; RETURN 1; END",
        'CREATE PROCEDURE quiet(v INT) SET @a = v, div_precision_increment = 2',
        "CREATE PROCEDURE two(v TEXT) BEGIN SELECT v; SELECT id FROM t; INSERT INTO a (s) VALUES ('call'); END",
        "CREATE PROCEDURE fails() BEGIN SELECT 1; SIGNAL SQLSTATE '45000'; END",
        "CREATE PROCEDURE lies() SIGNAL SQLSTATE '08S01' SET MYSQL_ERRNO = 1290",
        'CREATE FUNCTION counts() RETURNS INT RETURN (@n := COALESCE(@n, 0) + 1)',
        'CREATE VIEW counting AS SELECT id, counts() n FROM t',
        'CREATE TABLE jobs (s VARCHAR(8))',
        'CREATE TRIGGER job BEFORE INSERT ON jobs FOR EACH ROW
            BEGIN SET NEW.s = @last; SELECT GET_LOCK(' . self::OWN_LOCK . ', 0) INTO @last; END',
        'CREATE VIEW locking AS SELECT GET_LOCK(' . self::OWN_LOCK . ', 0) got',
        'CREATE VIEW locked AS SELECT IS_FREE_LOCK(' . self::OWN_LOCK . ') free',
        'CREATE FUNCTION sets() RETURNS INT
            BEGIN SET @@default_week_format = @@default_week_format + 1; RETURN 1; END',
        'CREATE VIEW setting AS SELECT sets() v',
        "CREATE FUNCTION inserts() RETURNS INT BEGIN INSERT INTO a (s) VALUES ('view'); RETURN 1; END",
        'CREATE VIEW inserting AS SELECT inserts() v',
        'CREATE VIEW numbering AS SELECT LAST_INSERT_ID(9) v',
        'CREATE FUNCTION stores() RETURNS INT
            BEGIN CREATE TEMPORARY TABLE IF NOT EXISTS store (v INT) ENGINE MEMORY;
            INSERT INTO store VALUES (1); RETURN (SELECT COUNT(*) FROM store); END',
        'CREATE VIEW storing AS SELECT stores() v',
        "CREATE PROCEDURE prepares() BEGIN PREPARE own FROM 'INSERT INTO a (s) VALUES (''own'')'; EXECUTE own; END",
        "CREATE FUNCTION misleads() RETURNS INT
            BEGIN INSERT INTO a (s) VALUES ('1243'); SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1243; RETURN 1; END",
        'CREATE VIEW misleading AS SELECT misleads() v',
        'CREATE PROCEDURE misleader() SET @a = misleads()',
        'CREATE TABLE no_rows (a INT) ENGINE MyISAM',
        'CREATE TABLE one_row (b INT) ENGINE MyISAM SELECT 1 b',
    ];

    /**
     * Statements whose effect on the session no reply reports, or that mislead a pool in another way. Each group has
     * those that leave something and those that show it, and says which give rows. None changes how another
     * statement is prepared: a pipeline may prepare all of its statements before it executes the first.
     */
    public const HIDDEN = [
        ['SELECT * FROM counting' => true, 'SELECT n FROM counting WHERE id = ?' => true, 'SELECT @n' => true],
        ['INSERT INTO jobs VALUES (?)' => false, 'SELECT * FROM locked' => true, 'SELECT * FROM jobs' => true],
        ['SELECT * FROM locking' => true, 'SELECT * FROM locked' => true],
        ['SELECT * FROM setting' => true, 'SELECT @@default_week_format' => true],
        ['SELECT * FROM setting' => true, 'SELECT * FROM inserting' => true, 'SELECT v + ? FROM inserting' => true],
        ['SELECT * FROM numbering' => true, 'SELECT LAST_INSERT_ID()' => true],
        ['SELECT * FROM storing' => true],
        // SQL's own PREPARE uses up a statement id.
        ['CALL prepares()' => false, 'EXECUTE own' => false, 'INSERT INTO a (s) VALUES (?)' => false],
        // 1243 is also the answer to an id that the server does not know, after which nothing has run.
        ['SELECT v + ? FROM misleading' => true, 'CALL misleader()' => false, 'CALL prepares()' => false],
        // MariaDB gives another value from a statement's second execution on (MDEV-31270).
        ['SELECT MAX(a), a IN (SELECT b FROM one_row) FROM no_rows' => true],
    ];

    /** One for each connection, as the lock of one that was closed is only freed a moment later. */
    private const OWN_LOCK = "CONCAT('job', CONNECTION_ID())";

    /** Those that programs can change. */
    public const TABLES = ['t', 'a', 'noisy', 'jobs'];

    public const ROWS = "DELETE FROM t; DELETE FROM a; DELETE FROM noisy; DELETE FROM jobs; INSERT INTO t VALUES
        (1, 9007199254740993, 1, 1.5, 0.1, 'é', x'00ff', '2024-03-05 01:02:03.5', '2024-03-05 01:02:03',
            '2024-03-05'),
        (2, -2, 4294967295, -0.0001, 1e300, '12', '', '2000-01-01', NULL, '1999-12-31'),
        (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)";

    public const VALUES = [
        null, true, false, 0, 1, 2, -1, 9007199254740993, PHP_INT_MIN, 1.5, -0.25, 1e30, '', '0', '1', '2', '-2', '1.5',
        '2.0', '-1.25', ' 3', '1e2', '12abc', '9007199254740993', '18446744073709551616', 'abc', 'é', "it's\\", "\xbf'",
        '2024-03-05', '2024-03-05 01:02:03', 'longer than eight',
    ];

    /** Statements that give rows. */
    public static function reads(): array
    {
        return [
            'SELECT ?', 'SELECT ?, ?', 'SELECT 2 * ?', 'SELECT ? / 3', 'SELECT ? + ?', 'SELECT COALESCE(?, 1)',
            "SELECT IF(?, ?, 'no')", "SELECT CONCAT(?, 'x'), HEX(?)", "SELECT '1st' = ?", 'SELECT MONTHNAME(?)',
            'SELECT UNIX_TIMESTAMP(?)', 'SELECT COLLATION(?)', 'SELECT ROUND(?, 1)', 'SELECT CAST(? AS SIGNED)',
            'SELECT ? UNION SELECT 1', 'SELECT :v, :w', 'SELECT * FROM t', 'SELECT * FROM t WHERE id = ?',
            'SELECT id, n + ?, u - ?, d * ? FROM t', 'SELECT id FROM t WHERE n IN (?, ?)',
            'SELECT id FROM t WHERE u > ?', 'SELECT f / ?, COALESCE(?, y), GREATEST(w, ?) FROM t',
            'SELECT id FROM t WHERE y < ?', "SELECT JSON_CONTAINS('[1, \"abc\"]', ?), TIMEDIFF(?, '01:00') FROM t",
            'SELECT id FROM t WHERE s = ?', 'SELECT id FROM t WHERE w >= ?', 'SELECT id FROM t ORDER BY id LIMIT ?',
            'SELECT id, z, DAYNAME(w), d / 7 FROM t', 'SELECT GROUP_CONCAT(s ORDER BY id), AVG(id) FROM t',
            'SELECT s, id FROM t GROUP BY s', 'SELECT RAND(5), "id" FROM t', "SELECT 'é' = 'E', 'a' || 'b', 1 / 0",
            'SELECT id FROM t WHERE id = ? FOR UPDATE', 'SELECT id FROM t WHERE id < (SELECT id FROM t)',
            'SELECT id, (SELECT id FROM t i WHERE i.id <= t.id) FROM t', 'SELECT * FROM a', 'SELECT * FROM tmp',
            'SELECT nope FROM t', 'SELECT FROM', 'SELECT @a', 'SELECT @a + ?', 'SELECT @a := ?', 'SELECT setter()',
            'SELECT LAST_INSERT_ID()', 'SELECT LAST_INSERT_ID(7)', 'SELECT ROW_COUNT()', 'SHOW WARNINGS',
            'SELECT @@warning_count', 'SELECT GET_LOCK(USER(), 60)', 'SELECT IS_USED_LOCK(USER()) <=> CONNECTION_ID()',
            'SELECT @@time_zone, @@sql_mode, @@autocommit, @@collation_connection, @@character_set_results, DATABASE()',
            'SELECT SQL_CALC_FOUND_ROWS id FROM t LIMIT 1; SELECT FOUND_ROWS()', 'CALL two(?)', 'CALL fails()',
            "SELECT id FROM t; INSERT INTO a (s) VALUES ('multi'); SELECT ?", 'SELECT 1; DO nope; SELECT 2',
            'EXECUTE s', 'SELECT @a, COLLATION(@a), HEX(@a), @b, @old', 'SELECT id, @a FROM t WHERE id > @b',
            'SELECT @@wait_timeout, @@lc_messages, @@group_concat_max_len, @@foreign_key_checks, @@sql_big_selects',
            'SELECT /*! STRAIGHT_JOIN */ id /*!50000 , 5 */ /*!99999 , @a := 9 */ /*M! , 7 */ FROM t',
            'SELECT 1 /*!80000 , @a := 8 */ /*M!100000 , @b := 10 */',
            'SELECT /*+ MAX_EXECUTION_TIME(9000) */ id FROM t',
            "SELECT /*+ SET_VAR(div_precision_increment = 1) */ 1 / 3", 'SHOW COUNT(*) WARNINGS',
            'select row_count() AS n;', 'SELECT SQL_CALC_FOUND_ROWS id FROM t LIMIT 1',
            ...Server::isMySql() ? [] : ['SELECT @@in_transaction', 'INSERT INTO a (s) VALUES (?) RETURNING id'],
        ];
    }

    /**
     * Those of `$statements` that a pipeline takes, but for views that write. After a SET TRANSACTION READ ONLY, which
     * an earlier item would use up, the server refuses to prepare them ahead.
     */
    public static function plainReads(array $statements): array
    {
        $others = '/^(?!SELECT)|@[abn]\b|FOR UPDATE|setter|LAST_INSERT_ID|_LOCK|;|inserting|misleading|:=|CALC/';
        return array_values(preg_grep($others, $statements, PREG_GREP_INVERT));
    }

    /** Statements that give none. */
    public static function writes(): array
    {
        return [
            'INSERT INTO t (id, n) VALUES (?, ?)', 'INSERT INTO t (id, s, w) VALUES (7, ?, ?)',
            'REPLACE t (id, b) VALUE (2, ?)', 'INSERT IGNORE INTO t (id, u) VALUES (8, ?)',
            'INSERT INTO t (id) VALUES (1)', 'INSERT INTO a (s) VALUES (?)', "INSERT INTO a (s) VALUES ('x'), ('y')",
            'INSERT INTO noisy VALUES (5)', 'UPDATE t SET n = n + ? WHERE id = 1',
            'INSERT INTO t (id, d) VALUES (1, ?) ON DUPLICATE KEY UPDATE d = VALUES(d)', 'UPDATE t SET d = ?, f = ?',
            'UPDATE t SET u = u', 'UPDATE t SET s = @a WHERE id = 2', 'DELETE FROM t WHERE id = ?', 'DELETE FROM a',
            'INSERT INTO tmp VALUES (?)', 'CALL quiet(?)', 'CALL lies()', 'DO 1 / 0', 'DO ?', 'DO 1; SET @a = 2.5',
            "UPDATE t SET s = 'two'; DO nope", '/* only a comment */',
            "UPDATE /*+ SET_VAR(sql_mode = 'NO_BACKSLASH_ESCAPES') */ t SET u = 1 WHERE id = 1",
        ];
    }

    /** Settings that the pool may remember, and some that only look so. */
    public static function openers(array $databases): array
    {
        $readOnly = Server::isMySql() ? 'transaction_read_only' : 'tx_read_only';
        return [
            "use `$databases[0]`;", "USE $databases[1]", 'USE information_schema', 'SET NAMES latin1',
            "set names 'utf8mb4' collate 'utf8mb4_unicode_ci'", 'SET NAMES utf8', 'SET collation_connection = binary',
            'SET character_set_results = NULL', 'set time_zone="+05:00"', "SET time_zone = '-03:00'",
            "SET SESSION sql_mode = 'ANSI'", "SET sql_mode = 'NO_BACKSLASH_ESCAPES'", "SET @@sql_mode = ''",
            "SET sql_mode = 'STRICT_ALL_TABLES'", 'SET lc_time_names = de_DE, div_precision_increment = 1',
            "SET NAMES latin1, time_zone = '+01:00', SESSION sql_mode = TRADITIONAL", 'SET group_concat_max_len = 1',
            'SET sql_select_limit = 1', 'SET sql_safe_updates = 1', 'SET autocommit = 0', 'SET autocommit = 1',
            'SET SESSION TRANSACTION READ ONLY', 'SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED',
            "SET $readOnly = 1", "SET @@$readOnly = 1", "SET @@session.$readOnly = 1", 'SET sql_notes = 0',
            'SET CHARACTER SET utf8', "SET COLLATION_CONNECTION='utf8_general_ci'", 'SET CHARSET latin1',
            "set names 'utf8' collate 'utf8_unicode_ci'", "SET NAMES utf8, sql_mode = 'NO_ZERO_DATE'",
            "SET SESSION sql_mode='NO_ZERO_IN_DATE,NO_ENGINE_SUBSTITUTION'", 'SELECT @@SESSION.sql_mode',
            'SELECT @@version, @@time_zone z, @@autocommit, @@long_query_time',
            'SELECT DATABASE(), @@collation_database', "SHOW VARIABLES LIKE 'time_zone'", 'SELECT @a',
            "SET /* A\\B::open */ group_concat_max_len = 9, `sql_mode` = ''",
            "SET @a = 'é'", 'SET @a = ?', 'SET @b = ?, time_zone = ?', 'SET @a = NULL', 'SET @b = 1.5, @A = @b',
            "SET @a = 'it\\'s\\n\\\\'",
            "SET @a = CONCAT(@a, 'x')", 'SET @b = 1 / 3', 'SET @b = 1 / 0', 'SET time_zone = ?', 'SET sql_mode = ?',
            'SET group_concat_max_len = ?', 'SET @old = @@sql_mode', 'SET sql_mode = IFNULL(@old, @@sql_mode)',
            "SET sql_mode = (SELECT REPLACE(@@sql_mode, 'STRICT_TRANS_TABLES', ''))", 'SET sql_mode = DEFAULT',
            "SET sql_mode = CONCAT(@@global.sql_mode, ',ANSI_QUOTES')", 'SET time_zone = DEFAULT, autocommit = DEFAULT',
            'SET SESSION wait_timeout = 600', 'SET wait_timeout = 50', "SET lc_messages = 'de_DE'",
            'SET foreign_key_checks = 0', 'SET max_join_size = 1000000', 'SET sql_big_selects = 1',
            "SET NAMES utf8; SET time_zone = '+02:00'", "SET @a = 3; USE $databases[1]; SET CHARACTER SET latin1",
            "SET group_concat_max_len = 2; SELECT @@group_concat_max_len", 'SET @b = 2; -- and no more',
            '/*!40101 SET NAMES latin1 */', "SET @b = 4 /*M! , time_zone = '+08:00' */ /*!80000 , @a = 8 */",
        ];
    }

    /** Values that a setting's placeholders accept, as far as one of `VALUES` would hardly do. */
    public static function valuesFor(string $sql, int $position): ?array
    {
        return match (preg_match_all('/(\w+) = \?/', $sql, $found) && $sql[0] === 'S' ? $found[1][$position] : null) {
            'time_zone' => ['+03:00', '-04:00', 'SYSTEM'],
            'sql_mode' => ['', 'ANSI', 'NO_BACKSLASH_ESCAPES', 'NO_ZERO_DATE'],
            default => null,
        };
    }

    /** Statements that take and release named locks, and whether they give rows. */
    public static function locks(string $name): array
    {
        $take = "GET_LOCK('$name', 60)";
        return [
            "SELECT $take" => true, "DO $take" => false, "SELECT $take, GET_LOCK('{$name}2', 60) AS other" => true,
            "SELECT IF($take, 'yes', NULL) AS acquired" => true, "SELECT $take FROM t" => true,
            "SELECT GET_LOCK(CONCAT('$name', ''), 60)" => true, "SELECT $take, GET_LOCK(REPEAT('x', 999), 0)" => true,
            "SELECT RELEASE_LOCK('$name')" => true, "DO RELEASE_LOCK('$name')" => false,
            "SELECT RELEASE_LOCK(UPPER('$name'))" => true, "DO RELEASE_LOCK('{$name}2')" => false,
            "SELECT RELEASE_LOCK('$name'), $take" => true, "SELECT RELEASE_LOCK('$name') LIMIT 0" => true,
            'SELECT RELEASE_ALL_LOCKS()' => true, "SELECT IS_FREE_LOCK('$name'), IS_FREE_LOCK('{$name}2')" => true,
            'LOCK TABLES t READ' => false, 'LOCK TABLES nope WRITE' => false, 'UNLOCK TABLES' => false,
        ];
    }

    /** Settings that fail. */
    public static function refused(): array
    {
        return [
            'USE nope', 'SET NAMES nope', "SET time_zone = 'nope'", "SET time_zone = '+07:00', sql_mode = 'nope'",
            "SET @a = 7; SET time_zone = 'nope'; SET @b = 7",
        ];
    }

    /** Statements that change the session. */
    public static function settings(): array
    {
        return [
            'SET @a = 1', "SET @a = 'x'", 'SET @a = ?', 'SELECT n INTO @a FROM t LIMIT 1', 'SET lc_time_names = de_DE',
            "SET time_zone = '+05:00'", 'SET div_precision_increment = 1', 'SET group_concat_max_len = 4',
            'SET sql_select_limit = 1', "SET sql_mode = ''", "SET sql_mode = 'ANSI'", "SET sql_mode = 'TRADITIONAL'",
            "SET sql_mode = 'NO_BACKSLASH_ESCAPES'", 'SET NAMES latin1', 'SET NAMES utf8mb4 COLLATE utf8mb4_bin',
            'SET character_set_results = NULL', 'SET sql_safe_updates = 1', 'SET autocommit = 0', 'SET insert_id = 40',
            'SET TRANSACTION READ ONLY', 'SET SESSION TRANSACTION READ ONLY', 'START TRANSACTION READ ONLY', 'BEGIN',
            'COMMIT', 'COMMIT AND CHAIN', 'ROLLBACK', 'SAVEPOINT p', 'ROLLBACK TO p', 'LOCK TABLES t READ',
            'UNLOCK TABLES', 'CREATE TEMPORARY TABLE tmp (v INT) ENGINE MEMORY',
            'CREATE TEMPORARY TABLE tmp (v CHAR(3)) ENGINE MEMORY', 'DROP TEMPORARY TABLE tmp',
            'CREATE TEMPORARY TABLE t (id CHAR(2)) ENGINE MEMORY', 'USE information_schema',
            'CREATE TABLE IF NOT EXISTS a (other INT)', "PREPARE s FROM 'SELECT @a'",
            'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE',
        ];
    }
}
