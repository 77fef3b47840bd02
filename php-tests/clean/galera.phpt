--TEST--
On a Galera node every borrower's reads wait for the cluster, as wsrep_sync_wait asks
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
RustPool\Testing\Server::isMySql() && exit('skip Galera is a part of MariaDB');
?>
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch(
    '--wsrep-on',
    '--wsrep-provider=/usr/lib/galera/libgalera_smm.so',
    '--wsrep-cluster-address=gcomm://',
    '--wsrep-node-address=127.0.0.1',
    '--wsrep-provider-options=gcache.size=4M;gmcast.listen_addr=tcp://127.0.0.1:' . free_port(),
    '--binlog-format=ROW',
);
$admin = $server->admin();
becomes(fn () => $admin->query("SHOW STATUS LIKE 'wsrep_ready'")->fetchColumn(1), 'ON');
$account = $server->account();
$account->admin()->exec('CREATE TABLE t (id SERIAL)');
// After a reset the variable still has its value, but no effect, even if it is set again. The node counts real waits.
$waits = function (PDO $pdo) use ($admin): bool {
    $before = server_status($admin, 'wsrep_causal_reads');
    array_map(fn () => one($pdo, 'SELECT COUNT(*) FROM t'), range(1, 20));
    return server_status($admin, 'wsrep_causal_reads') - $before >= 20;
};
$cases = [
    'the global' => [1, [], []],
    'init' => [0, ['init' => ['SET wsrep_sync_wait = 1']], []],
    'the borrower' => [0, [], ['SET SESSION wsrep_sync_wait = 1']],
];
$admin->exec('SET GLOBAL wsrep_sync_wait = 0');
same($waits($account->pool()->dedicated()), false, 'nobody has asked');
foreach ($cases as $asker => [$global, $init, $settings]) {
    $admin->exec("SET GLOBAL wsrep_sync_wait = $global");
    foreach ([[], ['reset' => 'auto']] as $options) {
        $pool = $account->pool(1, $options + $init);
        $pool->drain();
        foreach (['DO 0', 'SET @a = 1', 'CREATE TEMPORARY TABLE scratch (a INT)', 'INSERT INTO t VALUES ()'] as $mess) {
            $pool->get()->exec($mess);
            array_map(($pdo = $pool->get())->exec(...), $settings);
            same([one($pdo, 'SELECT @@wsrep_sync_wait'), $waits($pdo)], [1, true], "asked by $asker, after $mess");
            $pool->put($pdo);
        }
    }
}
echo 'ok';
?>
--EXPECT--
ok
