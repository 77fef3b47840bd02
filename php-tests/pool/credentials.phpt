--TEST--
Different credentials never share a connection, and no dump or trace shows a password
--INI--
zend.exception_ignore_args=0
zend.exception_string_param_max_len=1000
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$pool = $account->pool();
$pdo = $pool->get();
$id = id($pdo);
$pool->put($pdo);

$wrong = $account->pool(10, ['password' => 'hunter2-wrong']);
$denied = throws(PDOException::class, 'SQLSTATE[HY000] [1045] Access denied', $wrong->get(...));
same([$denied->getCode(), $denied->errorInfo[1]], [1045, 1045]);
$other = account();
$otherPool = $account->pool(10, ['user' => $other->name]);
throws(PDOException::class, '[1044]', $otherPool->get(...));
same(id($pool->get()), $id);

ob_start();
var_dump($pool, $pdo, (array) $pool, $pool->stats(), $denied);
phpinfo(INFO_MODULES);
echo RustPool::metrics(), implode(' ', glob(sandbox() . '/rustpool-*/*'));
$mistakes = [
    fn () => new RustPool($account->dsn() . ';nope=1'),
    fn () => new RustPool('mysql:host=h;password=a;hunter2'),
    fn () => new RustPool('mysql://u:hunter2/x@h/db'),
    fn () => new RustPool('mysql://u:hunter2'),
    fn () => new RustPool('mysql:', 1, ['password' => 'hunter2', 'nope' => 1]),
    fn () => new RustPool('mysql:', 1, ['password' => ['hunter2']]),
];
foreach ($mistakes as $mistake) {
    $thrown = throws(ValueError::class, '', $mistake);
    echo $thrown, print_r($thrown->getTrace()[0], true);
}
lacks(ob_get_clean(), 'hunter2');
echo 'ok';
?>
--EXPECT--
ok
