--TEST--
An account that is locked or dropped while requests go on is shut out once max_lifetime has passed
--INI--
rustpool.takeover=1
rustpool.max_lifetime=1
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

foreach (['ALTER USER %s ACCOUNT LOCK' => 'locked', 'DROP USER %s' => 'Access denied'] as $sql => $refusal) {
    $account = account();
    $request = fn () => one(new PDO($account->dsn()), 'SELECT 7');
    same($request(), 7);
    $account->admin()->exec(sprintf($sql, $account->name));
    eventually(fn () => attempt($request) !== 7);
    throws(PDOException::class, $refusal, $request);
    becomes($account->connections(...), []);
}
echo 'ok';
?>
--EXPECT--
ok
