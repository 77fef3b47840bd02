<?php

// 16 coroutines doing get, query and put on pools of 16, all under Swoole's hooks.

declare(strict_types=1);

use RustPool\Bench\Series;
use Swoole\Coroutine;
use Swoole\Database\{PDOConfig, PDOPool};

require __DIR__ . '/../src/Series.php';

$dsn = (string) getenv('DSN');
parse_str(strtr(substr($dsn, strlen('mysql:')), ';', '&'), $parts);

$turn = static fn (callable $get, callable $put): callable => static function (Series $series) use ($get, $put): float {
    $work = static function () use ($get, $put, $series): void {
        for ($id = 1; $id <= 200; $id++) {
            $start = hrtime(true);
            $pdo = $get();
            $statement = $pdo instanceof PDOStatement ? $pdo : $pdo->prepare('SELECT * FROM users WHERE id = ?');
            $statement->execute([$id]);
            $statement->fetch(PDO::FETCH_ASSOC)['name'] === "user $id" || throw new RuntimeException('wrong row');
            unset($statement);
            $put($pdo);
            $series->samples[] = (hrtime(true) - $start) / 1e9;
        }
    };
    return (
        Series::time(static fn () => Coroutine::join(array_map(Coroutine::create(...), array_fill(0, 16, $work))))
        / 3200
    );
};

Coroutine::set(['hook_flags' => SWOOLE_HOOK_TCP]);
Coroutine\run(static function () use ($dsn, $parts, $turn): void {
    $contenders = [];
    $lean = ['reset' => 'auto', 'ping_on_return' => false, PDO::ATTR_EMULATE_PREPARES => false];
    foreach (['default' => [], 'lean' => $lean] as $name => $options) {
        $pool = new RustPool($dsn, 16, $options);
        $contenders["ours $name"] = $turn($pool->get(...), $pool->put(...));
    }
    foreach (['emulated' => true, 'native' => false] as $mode => $emulate) {
        $options = [PDO::ATTR_EMULATE_PREPARES => $emulate];
        $config = (new PDOConfig())
            ->withHost($parts['host'])
            ->withPort((int) $parts['port'])
            ->withOptions($options);
        $config->withDbname($parts['dbname'])->withUsername($parts['user'])->withPassword($parts['password']);
        $pool = new PDOPool($config, 16);
        $contenders["pdopool $mode"] = $turn($pool->get(...), $pool->put(...));

        $channel = new Coroutine\Channel(16);
        array_map(static fn () => $channel->push(new PDO($dsn, null, null, $options)), range(1, 16));
        $contenders["channel $mode"] = $turn($channel->pop(...), static function (PDO $pdo) use ($channel): void {
            $pdo->query('SELECT 1')->fetchAll();
            $channel->push($pdo);
        });
    }
    // The floor has no pool and no prepare: each coroutine takes a statement and executes it.
    $statements = array_map(
        static fn (): PDOStatement => (new PDO($dsn, null, null, $options))->prepare(
            'SELECT * FROM users WHERE id = ?',
        ),
        range(1, 16),
    );
    $ready = new SplStack();
    array_map($ready->push(...), $statements);
    $contenders['floor'] = $turn($ready->pop(...), $ready->push(...));
    echo serialize(Series::alternate($contenders, 11, 5));
});
