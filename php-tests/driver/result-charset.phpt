--TEST--
A native statement's columns follow a character_set_results that is set after its prepare
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
foreach (['always', 'always', 'auto', 'auto'] as $reset) {
    $pool = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => false, 'reset' => $reset]);
    $pdo = $pool->get();
    $statement = $pdo->prepare("SELECT 'é' AS `é`");
    $pdo->exec('SET character_set_results = latin1');
    $statement->execute();
    same([$statement->fetch(PDO::FETCH_ASSOC), $statement->getColumnMeta(0)['len']], [["\xe9" => "\xe9"], 1]);
    $pool->put($pdo);
}
echo 'ok';
?>
--EXPECT--
ok
