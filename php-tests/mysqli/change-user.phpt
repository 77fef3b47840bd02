--TEST--
When change_user() returns, the former session's locks and transaction have ended
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
?>
--INI--
rustpool.takeover=1
--FILE--
<?php
use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

foreach ([[], ['reset' => 'auto'], ['multiplex' => '1']] as $options) {
    foreach ($options as $name => $value) {
        ini_set("rustpool.$name", $value);
    }
    [$account, $other] = [account(), account()];
    $admin = $account->admin();
    $admin->exec('CREATE TABLE t (id INT PRIMARY KEY)');
    $admin->exec('SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED');
    // On a slow link, whatever is only written reaches the server after the call has returned.
    $relay = new Relay($account->server->port, 0.02);
    $connect = fn ($as) => new mysqli('127.0.0.1', $as->name, $as::PASSWORD, $as->name, $relay->port);
    // So the change needs no login.
    one($connect($other), 'SELECT 1');

    $link = $connect($account);
    $link->query("SET time_zone = '+03:00'");
    same(one($link, "SELECT GET_LOCK('$account->name', 0)"), '1');
    $link->begin_transaction();
    $link->query('INSERT INTO t VALUES (1)');
    same($link->change_user($other->name, $other::PASSWORD, $other->name), true);
    same((int) one($admin, "SELECT IS_FREE_LOCK('$account->name')"), 1);
    same((int) one($admin, "SELECT COUNT(*) FROM $account->name.t"), 0);
    same(one($link, 'SELECT CURRENT_USER()'), "$other->name@%");

    $link = $connect($account);
    same(one($link, 'SELECT CONCAT_WS(",", @@time_zone, DATABASE(), COUNT(*)) FROM t'), "SYSTEM,$account->name,0");
}
echo 'ok';
?>
--EXPECT--
ok
