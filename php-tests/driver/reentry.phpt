--TEST--
The user's code can keep, free, re-enter and throw inside our calls
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

class Meddler
{
    public static $act;
    public $context;
    private bool $isRead = false;

    public function __toString(): string
    {
        (self::$act)();
        return 'text';
    }

    public function __call(string $name, array $arguments): mixed
    {
        $name === 'stream_close' && $this->isRead && attempt(self::$act);
        return match ($name) {
            'stream_read' => $this->isRead ? '' : [(string) $this, $this->isRead = true][0],
            'stream_eof' => $this->isRead,
            'stream_stat' => [],
            default => true,
        };
    }
}
stream_wrapper_register('meddler', Meddler::class);
$stream = fn () => fopen('meddler://', 'r');
$account = account();

spl_autoload_register(function (string $class) use (&$kept) {
    $objects = array_column(debug_backtrace(), 'object');
    $kept = current(array_filter($objects, fn ($object) => $object instanceof PDO));
    eval("class $class extends PDOStatement {}");
});
$account->pool(1, [PDO::ATTR_STATEMENT_CLASS => ['Mine']]);
foreach (['query', 'prepare', 'exec', 'quote', 'beginTransaction'] as $method) {
    $arguments = $method === 'beginTransaction' ? [] : ['DO 1'];
    throws(PDOException::class, 'returned to the pool', fn () => $kept->$method(...$arguments));
}
same([$kept->lastInsertId(), $kept->inTransaction(), $kept->getAttribute(PDO::ATTR_SERVER_VERSION)], ['0', false, '']);

foreach ([true, false] as $emulate) {
    $pool = $account->pool(1, [PDO::ATTR_EMULATE_PREPARES => $emulate]);
    $ways = [
        fn ($it) => [$it->bindValue(1, $stream(), PDO::PARAM_LOB), $it->bindValue(2, 'b'), $it->execute()],
        fn ($it) => [$it->bindValue(2, 'b'), $it->bindValue(1, new Meddler(), PDO::PARAM_LOB), $it->execute()],
        fn ($it) => $it->execute([new Meddler(), 'b']),
    ];
    foreach ($ways as $way) {
        $statement = ($pdo = $pool->get())->prepare('SELECT ?, ?');
        $refused = [
            fn () => $statement->execute(['c', 'd']),
            fn () => $statement->bindValue(1, 'c'),
            fn () => $statement->bindParam(2, $way),
        ];
        foreach ($refused as Meddler::$act) {
            throws(PDOException::class, 'while its parameters are being read', fn () => $way($statement));
        }
        Meddler::$act = fn () => throw new LogicException('mine');
        throws(LogicException::class, 'mine', fn () => $way($statement));
        Meddler::$act = fn () => [$statement->closeCursor(), one($pdo, 'SELECT 1'), gc_collect_cycles()];
        same([$way($statement), $statement->fetch(PDO::FETCH_NUM)][1], ['text', 'b']);
        Meddler::$act = fn () => $pool->put($pdo);
        throws(PDOException::class, 'returned to the pool', fn () => $way($statement));
    }

    $statement = ($pdo = $pool->get())->prepare('SELECT 1 FROM (SELECT 1) t WHERE 1 = (SELECT 1 UNION SELECT ?)');
    $pdo->setAttribute(PDO::ATTR_ERRMODE, PDO::ERRMODE_WARNING);
    set_error_handler(function () use (&$statement, &$retried) {
        $retried = [$statement->execute(['1']), $statement->fetchColumn(), $statement = null];
    });
    same([$statement->execute(['2']), $retried], [false, [true, 1, null]], 'an error handler');
    restore_error_handler();
    unset($pdo);
}

$holder = $account->pool(2);
$callback = [&$holder, 'transaction'];
$attempts = 0;
$work = function (PDO $pdo) use (&$holder, &$attempts) {
    $holder = null;
    return ++$attempts > 1 ? $attempts : $pdo->exec("SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213");
};
same(call_user_func_array($callback, [$work, 2]), 2, 'the pool is freed inside its own method');

ini_set('rustpool.takeover', '1');
$pdo = (new ReflectionClass(PDO::class))->newInstanceWithoutConstructor();
Meddler::$act = fn () => $pdo->__construct($account->dsn(), options: [PDO::ATTR_PERSISTENT => true]);
throws(PDOException::class, 'cannot be constructed again', fn () => $pdo->__construct(new Meddler()));
same(one($pdo, 'SELECT 1'), 1);
echo 'ok';
?>
--EXPECT--
ok
