--TEST--
What a Laravel application does once for a new connection holds in each queue job
--DESCRIPTION--
PHP does not free the framework's cycles at exit, so valgrind looks for invalid accesses only.
--ENV--
VALGRIND_OPTS=--leak-check=no --suppressions={PWD}/../valgrind.supp --trace-children-skip=*/setpriv
--FILE--
<?php
use Illuminate\Database\Events\ConnectionEstablished;
use Illuminate\Foundation\Application;

require __DIR__ . '/../support/bootstrap.php';

require __DIR__ . '/../support/frameworks.php';
load_framework('Illuminate');

class Established
{
    public function __construct(public $connection)
    {
    }
}

class AppProvider extends Illuminate\Support\ServiceProvider
{
    public static bool $fails = false;

    public function boot(): void
    {
        $this->app['events']->listen(ConnectionEstablished::class, function ($event) {
            self::$fails && throw new RuntimeException('not now');
            $event->connection->statement("SET time_zone = '+03:00'");
            $event->connection->getPdo()->setAttribute(PDO::ATTR_CASE, PDO::CASE_UPPER);
        });
        // Laravel 8 has no such event.
        if (is_a(ConnectionEstablished::class, Established::class, true)) {
            $this->app['events']->dispatch(new ConnectionEstablished($this->app['db']->connection()));
        }
        $this->app['db']->statement('SET @boot = ?', [7]);
        $this->app['db']->statement('INSERT INTO t VALUES (1)');
    }
}
class_exists(ConnectionEstablished::class) || eval('namespace Illuminate\Database\Events;
    class ConnectionEstablished extends \Established {}');

foreach ([[], ['read' => ['host' => '127.0.0.1'], 'write' => ['host' => '127.0.0.1']]] as $split) {
    $account = account();
    $account->admin()->exec('CREATE TABLE t (n INT)');
    $app = new Application(temp_dir());
    $settings = $split + ['pool' => ['name' => $account->name]] + laravel_settings($account->dsn());
    $config = ['database' => ['default' => 'db', 'connections' => ['db' => $settings]]];
    $app->instance('config', new Illuminate\Config\Repository($config));
    $app->register(Illuminate\Database\DatabaseServiceProvider::class);
    $app->register(RustPool\Laravel\ServiceProvider::class);
    $app->register(AppProvider::class);
    $app->boot();
    $db = $app['db']->connection();
    $job = function () use ($db): array {
        same($db->table('t')->count(), 1);
        $seen = $db->selectOne('SELECT @@time_zone zone, @boot boot, @job job', [], false);
        $db->statement('SET @job = 1');
        return (array) $seen;
    };
    foreach ([false, false, true, false] as $fails) {
        $app['events']->dispatch('Illuminate\Queue\Events\Looping');
        same(metric("connections{pool=\"$account->name\",state=\"in_use\"}"), 0.0);
        if ($fails) {
            AppProvider::$fails = true;
            throws(RuntimeException::class, 'not now', $job);
            AppProvider::$fails = false;
        }
        same($job(), ['ZONE' => '+03:00', 'BOOT' => 7, 'JOB' => null]);
    }
}
echo 'ok';
?>
--EXPECT--
ok
