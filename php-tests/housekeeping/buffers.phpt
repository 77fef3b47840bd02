--TEST--
A returned connection gives back the memory of its buffers, and its traffic stays intact
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$text = str_repeat('0123456789', 500000);
foreach (['', ';ssl_mode=required'] as $transport) {
    $pool = new RustPool($account->dsn() . $transport, 4);
    $held = array_map(fn () => $pool->get(), range(1, 4));
    foreach ($held as $pdo) {
        same(run($pdo, 'SELECT ?', [$text])->fetchColumn() === $text, true);
    }
    $before = footprint()['memory'];
    array_map($pool->put(...), $held);
    same($before - footprint()['memory'] > 4 * 8000, true, 'freed');
    same(run($pool->get(), 'SELECT ?', [$text])->fetchColumn() === $text, true);
}
echo 'ok';
?>
--EXPECT--
ok
