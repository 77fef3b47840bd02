--TEST--
A PDO keeps its way of quoting, and stays on its server or is told that it cannot
--FILE--
<?php
use RustPool\Testing\{Account, Server};

require __DIR__ . '/../support/bootstrap.php';

[$first, $account] = [Server::launch(), account()];
(new Account($first, $account->name))->create();
$dsn = str_replace('host=127.0.0.1;', "host=127.0.0.1:$first->port,127.0.0.1;", $account->dsn());
$pool = new RustPool($dsn, 1, ['multiplex' => true]);
[$used, $unused] = [$pool->get(), $pool->get()];
same(one($used, 'SELECT @@port'), $first->port);

$first->admin()->exec("SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES'");
[$quoting, $plain] = [$pool->get(), $pool->get()];
$literal = $quoting->quote("\\', 2 -- ");
$pool->drain();
same(one($quoting, "SELECT $literal"), "\\', 2 -- ");
same([one($plain, "SELECT '\\'"), $plain->quote('\\'), $pool->get()->quote('\\')], ['\\', "'\\'", "'\\'"]);
$first->admin()->exec('SET GLOBAL sql_mode = DEFAULT');

$pool->drain();
$first->kill();
same(one($pool->get(), 'SELECT @@port'), $account->server->port);
$error = throws(PDOException::class, 'logins have all led to others', fn () => one($used, 'SELECT @@port'));
same($error->errorInfo[1], 2000);
throws(PDOException::class, '2006', fn () => one($used, 'SELECT @@port'));
same(one($unused, 'SELECT @@port'), $account->server->port);
echo 'ok';
?>
--EXPECT--
ok
