--TEST--
The report shows a session that would keep a connection which cannot be reset
--CONFLICTS--
audit
--FILE--
<?php
use RustPool\Testing\{Audit, Server};

require __DIR__ . '/../support/bootstrap.php';

Audit::clear();
$server = Server::launch('--init-connect=SET @tenant = 1');
$account = $server->account();
$pdo = $account->pool(1, ['audit' => true])->get();
$pdo->exec('CREATE TABLE t (a INT)');
$line = __LINE__ - 1;
$pdo->exec('INSERT INTO t VALUES (1)');
$title = 'a session that needs a reset, on a connection that cannot be reset';
same(Audit::findings('What would pin'), [[$title, 1, __FILE__ . ":$line", 'CREATE TABLE t (a INT)']]);
array_map($pdo->query(...), ['SELECT a FROM t', 'SELECT FOUND_ROWS()']);
same(array_column(Audit::findings('What could fail'), 3), ['SELECT FOUND_ROWS()'], 'it may still have to yield');
echo 'ok';
?>
--EXPECT--
ok
