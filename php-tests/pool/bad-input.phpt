--TEST--
Bad input gets a clear exception and leaves the pool whole
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$dsn = $account->dsn();
$pool = $account->pool(1);
$id = id($pool->get());
$with = fn (array $options) => fn () => new RustPool($dsn, 2, $options);
$cases = [
    [ValueError::class, 'must start with mysql:', fn () => new RustPool('pgsql:host=127.0.0.1')],
    [ValueError::class, 'unknown DSN key "hots"', fn () => new RustPool('mysql:hots=127.0.0.1')],
    [ValueError::class, 'port', fn () => new RustPool('mysql:host=127.0.0.1;port=70000')],
    [ValueError::class, 'NUL', fn () => new RustPool("$dsn\0")],
    [ValueError::class, 'the limit is 8192', fn () => new RustPool($dsn . str_repeat('x', 8192))],
    [ValueError::class, '$max must be from 1 to 10000', fn () => new RustPool($dsn, 0)],
    [ValueError::class, '$max must be from 1 to 10000', fn () => new RustPool($dsn, 10001)],
    [TypeError::class, '($max) must be of type int', fn () => new RustPool($dsn, 'many')],
    [TypeError::class, '($options) must be of type array', fn () => new RustPool($dsn, 1, 'x')],
    [ArgumentCountError::class, 'at least 1', fn () => new RustPool()],
    [ValueError::class, 'unknown option "timout"', $with(['timout' => 1])],
    [ValueError::class, 'unknown option', $with(["\xff" => 1])],
    [ValueError::class, 'unknown option', $with(['PDO::ATTR_ERRMODE' => 1])],
    [ValueError::class, '"timeout" must be a number of seconds', $with(['timeout' => NAN])],
    [ValueError::class, '"keepalive" must be', $with(['keepalive' => -1])],
    [ValueError::class, "'auto' or 'always'", $with(['reset' => 'never'])],
    [ValueError::class, 'a list of SQL strings', $with(['init' => [[]]])],
    [ValueError::class, 'must not be above $max', $with(['min_idle' => 3])],
    [ValueError::class, 'PDO::ATTR_PREFETCH cannot be set', $with([PDO::ATTR_PREFETCH => 1])],
    [ValueError::class, '4242 cannot be set', $with([4242 => 1])],
    [ValueError::class, 'PDO::ERRMODE_', $with([PDO::ATTR_ERRMODE => 99])],
    [TypeError::class, 'PDO::ATTR_STATEMENT_CLASS', $with([PDO::ATTR_STATEMENT_CLASS => ['Nope']])],
    [ValueError::class, '$timeout must be', fn () => $pool->get(NAN)],
    [ValueError::class, '$timeout must be', fn () => $pool->get(-1)],
    [ValueError::class, '$attempts must be', fn () => $pool->transaction('id', 0)],
    [ValueError::class, '$count must be', fn () => $pool->warm(-1)],
    [TypeError::class, 'valid callback', fn () => $pool->with('no_such_function')],
    [TypeError::class, 'of type PDO', fn () => $pool->put(new stdClass())],
    [TypeError::class, 'RustPool\Scheduler', fn () => RustPool::setScheduler(new stdClass())],
    [ValueError::class, 'not taken from this pool', fn () => $pool->put(account()->pool()->get())],
    [ValueError::class, 'not taken from this pool', fn () => $pool->put(blank(PDO::class))],
    [Error::class, 'uncloneable', fn () => clone $pool],
    [Error::class, 'uncloneable', fn () => clone $pool->get()],
    [Exception::class, 'not allowed', fn () => serialize($pool)],
    [Exception::class, 'not allowed', fn () => serialize($pool->get())],
    [Exception::class, 'not allowed', fn () => unserialize('O:8:"RustPool":0:{}')],
    [Error::class, 'already constructed', fn () => $pool->__construct($dsn)],
    [Error::class, 'constructor was not called', fn () => blank(RustPool::class)->get()],
    [Error::class, 'constructor was not called', fn () => blank(RustPool\Semaphore::class)->acquire()],
    [Error::class, 'initialized', fn () => blank(RustPool\Connection::class)->query('DO 1')],
    [Error::class, 'private', fn () => new RustPool\Connection($dsn)],
    [PDOException::class, 'cannot be constructed', function () use ($pool, $dsn) {
        (new ReflectionMethod(PDO::class, '__construct'))->invoke($pool->get(), $dsn);
    }],
];
function blank($class)
{
    return (new ReflectionClass($class))->newInstanceWithoutConstructor();
}
foreach ($cases as $case) {
    throws(...$case);
    same(id($pool->get(0)), $id, $case[1]);
}
echo 'ok';
?>
--EXPECT--
ok
