--TEST--
A replica that cannot keep the promise is left alone, the log says why, and the caller sees no error
--FILE--
<?php
use RustPool\Testing\{Account, Relay, Replication, Server};

require __DIR__ . '/../support/bootstrap.php';

$set = new Replication();
$log = capture_log();
$account = $set->account();
$account->admin()->exec('CREATE TABLE t (n INT); INSERT INTO t VALUES (0)');
$set->catchUp();
$read = fn (RustPool $pool) => $pool->get()->query('SELECT port, n FROM here, t')->fetch(PDO::FETCH_NUM);

// Pools that differ in this know nothing of each other's failures.
$size = 0;
$newPool = function (array $options = [], ?string $dsn = null) use ($account, $set, &$size): RustPool {
    return new RustPool($dsn ?? $account->dsn(), 1, $options + ['statement_cache' => ++$size] + $set->options());
};
$fallsBack = function (RustPool $pool, string $why, ?Account $writer = null) use ($account, $read, $log): void {
    $writer ??= $account;
    eventually(function () use ($pool, $why, $writer, $read, $log) {
        $writer->admin()->exec('UPDATE t SET n = ' . ($n = random_int(1, 1 << 30)));
        same($read($pool), [$writer->server->port, $n], $why);
        return str_contains(implode("\n", $log()), $why);
    }, 60);
};

$link = new Relay($set->replica->port);
$faults = [
    'it lags behind' => [fn () => $set->delay(3600), fn () => $set->delay(0)],
    'its replication is not running' => [
        fn () => $set->onReplica('STOP SLAVE'),
        fn () => $set->onReplica('START SLAVE'),
    ],
    'it does not answer in time' => [$link->goSilent(...), $link->heal(...)],
    'its connection was lost' => [$link->cutNextReply(...), fn () => null],
    'a login has failed' => [$set->replica->kill(...), $set->replica->start(...)],
];
foreach ($faults as $why => [$begin, $end]) {
    $pool = $newPool($why === 'a login has failed' ? [] : $set->options($link->port));
    $set->served(fn () => $read($pool));
    $begin();
    $fallsBack($pool, "reads go to the primary, as $why");
    $end();
    $set->served(fn () => $read($pool));
    contains(implode("\n", $log()), 'serves reads again');
    $pool->drain();
}

// After one wait it is left alone.
$set->delay(3600);
$pool = $newPool($set->options($link->port));
$fallsBack($pool, 'it lags behind');
$link->commands();
$started = hrtime(true);
array_map(fn () => $read($pool), range(1, 200));
$waits = count(preg_grep('/_WAIT|WAIT_/', $link->commands()));
same($waits <= 1 + (hrtime(true) - $started) / 1e9, true, "$waits waits");
same($pool->stats()['replica_fallbacks'] > 200, true);
$set->delay(0);

// A replica that falls silent in the middle of a read.
$pool = $newPool();
$set->served(fn () => $read($pool));
($locker = (new Account($set->replica, $account->name))->admin())->exec('LOCK TABLES t WRITE');
same($read($pool)[0], $set->primary->port);
becomes(fn () => (new Account($set->replica, $account->name))->connections("info LIKE '%FROM here%'"), []);
$locker->exec('UNLOCK TABLES');

$unused = 'replicas are not used, as';
$fallsBack($newPool(['init' => 'DO 0']), "$unused the option init has more than SETs");
$proxy = new Relay($set->primary->port);
$proxy->playProxySql();
$fallsBack($newPool([], $account->dsn($proxy->port)), "$unused it is ProxySQL");
$aurora = new Relay($set->replica->port);
$question = "SHOW VARIABLES WHERE Variable_name IN ('aurora_version', 'wsrep_on')";
$aurora->replace($question, str_pad("SELECT 'aurora_version', 3", strlen($question)));
$fallsBack($newPool($set->options($aurora->port)), 'as it is Aurora');
$fallsBack($newPool($set->options($set->primary->port)), 'as it is no replica');

$blind = $set->account(false);
$blind->admin()->exec('CREATE TABLE t (n INT); INSERT INTO t VALUES (0)');
$pdo = ($pool = $newPool([], $blind->dsn()))->get();
same($pdo->query('SHOW WARNINGS')->fetchAll(), []);
$pool->put($pdo);
$fallsBack($pool, "$unused the account cannot see replication filters; it needs GRANT", $blind);

// Another server with the same account and tables.
$copy = function (Server $server) use ($account): Account {
    ($copy = new Account($server, $account->name))->create();
    $copy->admin()->exec("CREATE VIEW here AS SELECT $server->port port; CREATE TABLE t AS SELECT 0 n");
    $copy->admin()->exec(Replication::grant($account->name));
    return $copy;
};
$stranger = $copy(Server::launch());
$fallsBack($newPool([], $stranger->dsn()), "$unused it has no binary log", $stranger);
if (Server::isMySql()) {
    $stranger->server->restartWith('--log-bin=binlog');
    $fallsBack($newPool([], $stranger->dsn()), "$unused its gtid_mode is not ON", $stranger);
}
$stranger->server->restartWith(...Replication::flags());
$fallsBack($newPool([], $stranger->dsn()), "as its source is not this pool's server", $stranger);
$stranger->server->admin()->exec("SET GLOBAL binlog_format = 'STATEMENT'");
$fallsBack($newPool([], $stranger->dsn()), "$unused its binlog_format is STATEMENT", $stranger);
$stranger->server->restartWith('--binlog-ignore-db=other');
$fallsBack($newPool([], $stranger->dsn()), "$unused it has a filter: Binlog_Ignore_DB", $stranger);

$filter = fn (string $table) => $set->onReplica('STOP SLAVE; ' . (Server::isMySql()
    ? "CHANGE REPLICATION FILTER REPLICATE_IGNORE_TABLE = ($table)"
    : "SET GLOBAL replicate_ignore_table = '$table'") . '; START SLAVE');
$pool = $newPool();
$set->served(fn () => $read($pool));
$filter("$account->name.t");
$fallsBack($pool, 'as it has a filter: Replicate_Ignore_Table');
$set->catchUp();
$filter('');
[, $missed] = $read($pool);
$set->onReplica("STOP SLAVE; SET sql_log_bin = 0; UPDATE $account->name.t SET n = $missed; START SLAVE");

$pool = $newPool();
$set->served(fn () => $read($pool));
$set->onReplica("CREATE TABLE $account->name.own (n INT)");
$fallsBack($pool, 'as it has diverged');
echo 'ok';
?>
--EXPECT--
ok
