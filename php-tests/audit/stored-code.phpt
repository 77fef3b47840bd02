--TEST--
The report names the views, triggers and routines that keep state, and what could not be read
--CONFLICTS--
audit
--FILE--
<?php
use RustPool\Testing\{Account, Audit, Server};

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch('--log-bin-trust-function-creators=1');
$account = $server->account();
$name = $account->name;
$pdo = $account->pool()->get();
array_map($pdo->exec(...), [
    'CREATE TABLE t (a INT, time_zone TEXT)',
    'CREATE FUNCTION counter() RETURNS INT RETURN @n := COALESCE(@n, 0) + 1',
    'CREATE FUNCTION outer_counter() RETURNS INT RETURN counter()',
    'CREATE FUNCTION pure(timestamp INT) RETURNS INT BEGIN SET timestamp = 2; RETURN timestamp; END',
    "CREATE PROCEDURE zone() SET time_zone = '+01:00'",
    "CREATE PROCEDURE quoted() BEGIN DO 'it\\'s'; CREATE TEMPORARY TABLE u (a INT); DO 'it''s'; END",
    'CREATE VIEW counting AS SELECT outer_counter() n',
    "CREATE VIEW `lock``<b>\nc` AS SELECT GET_LOCK('secret', 0) n",
    "CREATE VIEW harmless AS SELECT pure(a) n, 'GET_LOCK(' m FROM t",
    'CREATE TRIGGER calling AFTER INSERT ON t FOR EACH ROW CALL zone',
    "CREATE TRIGGER reading BEFORE UPDATE ON t FOR EACH ROW SET NEW.time_zone = @zone, NEW.a = pure(1)",
]);
$pdo = null;
$inspect = function (Account $account, array $options = []): string {
    Audit::clear();
    $account->pool(1, $options + ['audit' => true])->get()->exec('DO 1');
    Audit::whole();
    return preg_replace('/^  Read .*\n/', '', Audit::section('Views'));
};
$server->admin()->exec("SET GLOBAL sql_mode = 'ANSI', GLOBAL sql_select_limit = 1");
same($inspect($account, ['name' => 'inspected', 'init' => 'INSERT INTO t VALUES (1, NULL)']), <<<TEXT
      Definitions read: 10. With session state: 7.
      Not safe with multiplex or reset => 'auto'. Remedy: use local variables and row locks.
      - trigger $name.calling: calls zone
      - view $name.counting: calls outer_counter
      - view $name.lock`<b>\\nc: takes a named lock
      Safe where the application calls them itself, as that pins.
      - function $name.counter: sets a user variable
      - function $name.outer_counter: calls counter
      - procedure $name.quoted: uses a temporary table
      - procedure $name.zone: sets a session variable

    TEXT);
$server->admin()->exec('SET GLOBAL sql_mode = DEFAULT, GLOBAL sql_select_limit = DEFAULT');
same([metric('created_total{pool="inspected"}'), metric('acquired_total{pool="inspected"}')], [1.0, 1.0]);
same(metric('created_total{pool="inspected (audit)"}'), 1.0);
becomes(fn () => listed('inspected (audit)', 'state'), []);

// An account that may only use the tables. Its password comes from a closure, and it is at its cap.
$limited = $server->account('WITH MAX_USER_CONNECTIONS 1');
$limited->admin()->exec("GRANT SELECT, INSERT ON $name.* TO $limited->name");
$options = ['name' => 'limited', 'password' => fn () => Account::PASSWORD, 'host_max' => 1];
$text = $inspect($limited, $options);
contains($text, '  Could not be read. Grant the account');
contains($text, "- whether $name has triggers: the account has no TRIGGER grant on it\n");
contains($text, "- whether $name has routines: the account has no EXECUTE grant on it\n");
contains($text, "- view $name.counting\n");
lacks($text, "whether $limited->name ");
contains(RustPool::report(), 'Do not turn multiplex on yet: the account may not read all');
contains(RustPool::report(), "\nrustpool.multiplex = 0\n");

// A view that reaches into a database which its user cannot see.
$outsider = $server->account();
$outsider->admin()->exec("CREATE VIEW far AS SELECT $name.counter() n");
contains($inspect($outsider), "- what view $outsider->name.far uses in $name, which the account cannot see\n");
if (!Server::isMySql()) {
    $packaged = $server->account();
    array_map($packaged->admin()->exec(...), [
        'SET sql_mode = ORACLE',
        'CREATE PACKAGE tools AS FUNCTION f RETURN INT; END',
        'CREATE PACKAGE BODY tools AS FUNCTION f RETURN INT AS BEGIN RETURN @n := 1; END; END',
        'CREATE VIEW v AS SELECT tools.f() n',
        "GRANT SELECT ON mysql.proc TO $packaged->name",
    ]);
    contains($inspect($packaged), "- view $packaged->name.v: calls tools\n");
}

$full = $server->account('WITH MAX_USER_CONNECTIONS 1');
Audit::clear();
$held = $full->pool(1, ['audit' => true])->get();
contains(Audit::whole(), 'Could not be read: a further login has failed with error 1226');
contains(RustPool::report(), 'Do not turn multiplex on yet: the views and triggers have not been read.');
same(one($held, 'SELECT 1'), 1);

same($inspect($server->account()), "  Definitions read: 0. With session state: 0.\n");
contains(RustPool::report(), "\nNothing that was seen speaks against multiplex.\n");
echo 'ok';
?>
--EXPECT--
ok
