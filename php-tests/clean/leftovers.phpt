--TEST--
Counts and sequence values of an earlier borrower are cleared when they are asked for
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE e (n INT)');
foreach ([true, false] as $emulate) {
    foreach (['always', 'auto'] as $reset) {
        $pool = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => $emulate, 'reset' => $reset]);
        $pool->get()->query(numbers(42));
        same($pool->get()->query('SELECT FOUND_ROWS(), ROW_COUNT()')->fetch(PDO::FETCH_NUM), [0, 0]);
        $pool->get()->query(numbers(42));
        same($pool->with(fn ($pdo) => [$pdo->exec('DELETE FROM e'), one($pdo, 'SELECT FOUND_ROWS()')]), [0, 0]);
    }
    if (Server::isMySql()) {
        continue;
    }
    $pool->get()->prepare('SELECT @a := 1');
    same(one($pool->get(), 'SELECT COUNT(*) FROM information_schema.user_variables'), 0, 'prepared, not executed');
    $account->admin()->exec('CREATE OR REPLACE SEQUENCE s; CREATE OR REPLACE TABLE t (n INT DEFAULT NEXTVAL(s))');
    $pool->drain();
    $resets = $pool->stats()['resets'];
    $id = $pool->with(id(...));
    foreach (['SELECT PREVIOUS VALUE FOR s', 'SELECT LASTVAL(s)'] as $sql) {
        $pool->get()->exec('INSERT INTO t VALUES ()');
        $pool->with(function (PDO $pdo) use ($sql, $id) {
            $held = run($pdo, 'SELECT ?', ['held']);
            same([one($pdo, $sql), id($pdo)], [null, $id]);
            same([$held->execute(['still']), $held->fetchColumn()], [true, 'still']);
            $pdo->exec('INSERT INTO t VALUES ()');
            same(one($pdo, $sql), one($pdo, 'SELECT MAX(n) FROM t'), 'its own');
        });
    }
    same($pool->stats()['resets'], $resets + 2, 'one for each question, and none on return');
}
echo 'ok';
?>
--EXPECT--
ok
