--TEST--
On MariaDB an account whose password has expired can log in and set it
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Server::isMySql() && exit('skip MySQL refuses such a login, from pdo_mysql too');
?>
--FILE--
<?php
use RustPool\Testing\Account;

require __DIR__ . '/../support/bootstrap.php';

ini_set('rustpool.takeover', '1');
$ways = [
    fn (Account $account) => $account->pool(1)->get(),
    fn (Account $account) => $account->pool(1, ['reset' => 'auto'])->get(),
    fn (Account $account) => new PDO($account->dsn() . ';charset=utf8mb4'),
];
foreach ($ways as $borrow) {
    $account = account();
    $account->admin()->exec("ALTER USER $account->name PASSWORD EXPIRE");
    throws(PDOException::class, 'General error: 1820', fn () => one($borrow($account), 'SELECT 1'));
    $pdo = $borrow($account);
    $pdo->exec("SET PASSWORD = PASSWORD('" . Account::PASSWORD . "')");
    same(one($pdo, 'SELECT DATABASE()'), $account->name);
    $pdo->exec('SET @a = 1');
    unset($pdo);
    same($borrow($account)->query('SELECT DATABASE(), @a')->fetch(PDO::FETCH_NUM), [$account->name, null]);
}
echo 'ok';
?>
--EXPECT--
ok
