--TEST--
Settings, statements and insert ids follow their PDO, within a process and between processes
--FILE--
<?php
use RustPool\Testing\Worker;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$second = $account->addDatabase('b');
$account->admin()->exec("CREATE TABLE t (id SERIAL, s TEXT) AUTO_INCREMENT 18446744073709551000;
    CREATE TABLE w AS SELECT 'first' name; CREATE TABLE $second.w AS SELECT 'second' name");
foreach ([true, false] as $emulate) {
    foreach ([null, 1] as $cap) {
        $options = ['multiplex' => true, 'timeout' => 30, 'host_max' => $cap, PDO::ATTR_EMULATE_PREPARES => $emulate];
        $pool = $account->pool(1, $options);
        $intrusion = '[($it = $pool->get())->exec("SET time_zone = \'-09:00\'"),
            $it->exec("INSERT INTO t () VALUES ()"), present_id($it)][2]';
        $worker = $cap ? new Worker($account, 1, $options) : null;
        $intrude = $worker ? fn () => $worker->run($intrusion) : eval("return fn () => $intrusion;");

        $pdo = $pool->get();
        $id = present_id($pdo);
        [$earliest] = [$pdo->prepare('SELECT name FROM w'), $pdo->exec("USE $second")];
        $early = $pdo->prepare('SELECT CONCAT("name", ?) FROM w');
        $pdo->exec("SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES,TRADITIONAL'");
        $late = $pdo->prepare('SELECT CONCAT("name", ?) FROM w');
        $pdo->exec("SET time_zone = '+02:00'");
        $pdo->exec("INSERT INTO $account->name.t (s) VALUES ('a'), ('b')");
        $first = $pdo->lastInsertId();
        same($intrude(), $id);
        same([$pdo->lastInsertId(), (string) one($pdo, 'SELECT LAST_INSERT_ID()')], [$first, $first]);
        // Its OK packet has the given id, and the function keeps the earlier one.
        $pdo->exec("REPLACE INTO $account->name.t (id) VALUES (5)");
        foreach ([1, 2] as $round) {
            same($intrude(), $id);
            same($pdo->quote('\\'), "'\\'");
            $read = fn ($it) => [$intrude(), $it->execute(['\\']), $it->fetchAll()[0][0]][2];
            $seen = array_map($read, [$early, $late]);
            same(array_map(strval(...), $seen), [$emulate ? 'second\\' : 'name\\', 'second\\']);
            same($intrude(), $id);
            $state = $pdo->query('SELECT LAST_INSERT_ID(), @@time_zone, DATABASE()')->fetch(PDO::FETCH_NUM);
            same(array_map(strval(...), $state), [$first, '+02:00', $second]);
        }
        same(one($pool->get(), 'SELECT CONCAT(LAST_INSERT_ID(), @@time_zone, name) FROM w'), '0SYSTEMfirst');
        $pdo->exec('DO LAST_INSERT_ID(42)');
        $pool->drain();
        same([present_id($pdo) > $id, one($pdo, 'SELECT LAST_INSERT_ID()')], [true, 42], 'after a drain');
        same([$earliest->execute(), $earliest->fetchColumn()], [true, $emulate ? 'second' : 'first']);
        unset($pdo, $earliest, $early, $late);
        $pool->drain();
    }
}

$pool = $account->pool(1, ['multiplex' => true, PDO::ATTR_EMULATE_PREPARES => false]);
[, $unused] = [($pdo = $pool->get())->exec("USE $second"), $pdo->prepare('SELECT 1')];
[$pdo->exec("USE $account->name"), $account->admin()->exec("DROP DATABASE $second"), present_id($pool->get())];
same(one($pdo, 'SELECT name FROM w'), 'first', 'without the database of one of its statements');
throws(PDOException::class, 'could not be prepared again', $unused->execute(...));
unset($pdo, $unused);

$limited = fn (string $sql) => $pool->with(fn ($pdo) => [$pdo->exec('SET sql_select_limit = 0'), one($pdo, $sql)][1]);
same([$limited('SELECT LAST_INSERT_ID(7) LIMIT 1'), $limited('SELECT LAST_INSERT_ID() LIMIT 1')], [7, 0]);
echo 'ok';
?>
--EXPECT--
ok
