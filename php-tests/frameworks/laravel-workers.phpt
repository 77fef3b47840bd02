--TEST--
Laravel returns its connection after each queue job and Octane request, but not after a sync job
--DESCRIPTION--
PHP does not free the framework's cycles at exit, so valgrind looks for invalid accesses only.
--ENV--
VALGRIND_OPTS=--leak-check=no --suppressions={PWD}/../valgrind.supp --trace-children-skip=*/setpriv
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

require __DIR__ . '/../support/frameworks.php';
load_framework('Illuminate/Queue');

class LeavesTransaction
{
    public static $db;
    public static $seen = [];

    public function fire($job)
    {
        self::$seen[] = [self::$db->getPdo()->inTransaction(), self::$db->table('t')->count()];
        $job->delete();
        self::$db->beginTransaction();
        self::$db->table('t')->insert(['n' => 1]);
    }
}
$account = account();
$account->admin()->exec('CREATE TABLE t (n INT); CREATE TABLE jobs (id SERIAL, queue TEXT, payload TEXT, attempts INT,
    reserved_at INT, available_at INT, created_at INT)');
$capsule = laravel($account->dsn(), true, ['pool' => ['max' => 1, 'name' => $account->name]]);
$app = $capsule->getContainer();
$app->instance(Illuminate\Contracts\Events\Dispatcher::class, $events = $app['events']);
$db = LeavesTransaction::$db = $capsule->getConnection();
$inUse = fn () => metric("connections{pool=\"$account->name\",state=\"in_use\"}");

$queues = new Illuminate\Queue\QueueManager($app);
$queues->addConnector('sync', fn () => new Illuminate\Queue\Connectors\SyncConnector());
$queues->addConnector('database', fn () => new Illuminate\Queue\Connectors\DatabaseConnector($app['db']));
$app['config']['queue.connections.sync'] = ['driver' => 'sync'];
$app['config']['queue.connections.jobs'] = ['driver' => 'database', 'table' => 'jobs', 'queue' => 'default'];
array_map(fn () => $queues->connection('jobs')->push(LeavesTransaction::class), [1, 2]);
$reporter = new class implements Illuminate\Contracts\Debug\ExceptionHandler {
    public function report(Throwable $e)
    {
        exit((string) $e);
    }

    public function shouldReport(Throwable $e)
    {
    }

    public function render($request, Throwable $e)
    {
    }

    public function renderForConsole($output, Throwable $e)
    {
    }
};
$worker = new Illuminate\Queue\Worker($queues, $events, $reporter, fn () => false);
$worker->daemon('jobs', 'default', new Illuminate\Queue\WorkerOptions(memory: 1024, sleep: 0, stopWhenEmpty: true));
same(listed($account->name, 'taken_at'), [[__FILE__ . ':' . __LINE__ - 1]]);
same(LeavesTransaction::$seen, [[false, 0], [false, 0]]);

$queues->connection('sync')->push(LeavesTransaction::class);
same([$db->getPdo()->inTransaction(), $inUse()], [true, 1.0]);
$events->dispatch('Laravel\Octane\Events\RequestTerminated');
same([$inUse(), $db->table('t')->count()], [0.0, 0]);
echo 'ok';
?>
--EXPECT--
ok
