--TEST--
A pipeline refuses all but plain reads before it sends anything, and survives the user's code
--FILE--
<?php
use RustPool\Testing\Relay;

require __DIR__ . '/../support/bootstrap.php';

class Meddling extends PDOStatement
{
    protected function __construct(callable $meddle)
    {
        $meddle($this);
    }
}

class Aggregate implements IteratorAggregate
{
    public function __construct(private $inner)
    {
    }

    #[ReturnTypeWillChange]
    public function getIterator()
    {
        return ($this->inner)($this);
    }
}

function text(callable $make): Stringable
{
    return new class ($make) {
        public function __construct(private $make)
        {
        }

        public function __toString(): string
        {
            return ($this->make)();
        }
    };
}

$account = account();
$account->admin()->exec('CREATE TABLE t (id INT)');
$relay = new Relay($account->server->port);
$values = fn (array $statements) => array_map(fn ($it) => $it->fetchColumn(), $statements);
foreach ([true, false] as $emulate) {
    $pool = new RustPool($account->dsn($relay->port), 1, [PDO::ATTR_EMULATE_PREPARES => $emulate]);
    $pdo = $pool->get();
    $relay->commands();
    $others = [
        'DELETE FROM t', 'SELECT 1; SELECT 2', 'SELECT * FROM t FOR UPDATE', 'SELECT 1 INTO @a', 'SELECT @a := 1',
        "SELECT GET_LOCK('a', 0)", 'SELECT mine()', 'SHOW TABLES', 'SELECT 1 /*!, @a := 2 */', 'COMMIT', '', ' ',
        ['WITH a AS (SELECT 1) UPDATE t SET id = ?', [1]],
    ];
    foreach ($others as $other) {
        $run = fn () => $pdo->pipeline(['SELECT 1', 'bad' => $other]);
        throws(ValueError::class, 'query "bad" is not a plain read', $run);
    }
    foreach ([1, null, [], [1], ['SELECT ?', 1], ['SELECT ?', [1], 2], ['sql' => 'SELECT 1']] as $item) {
        throws(TypeError::class, 'query "1" must be SQL, or [SQL,', fn () => $pdo->pipeline(['SELECT 1', $item]));
    }
    throws(TypeError::class, 'must be of type iterable', fn () => $pdo->pipeline('SELECT 1'));
    $twice = fn () => $pdo->pipeline((function () {
        yield '1' => 'SELECT 1';
        yield 1 => 'SELECT 2';
    })());
    throws(ValueError::class, 'keys must be distinct', $twice);
    throws(ValueError::class, "query \"caf\u{FFFD}\" is not", fn () => $pdo->pipeline(["caf\xE9" => 'COMMIT']));
    foreach ([fn ($own) => $own, fn () => ['SELECT 1']] as $inner) {
        throws(TypeError::class, 'must return another Traversable', fn () => $pdo->pipeline(new Aggregate($inner)));
    }
    same([$pdo->pipeline([]), $relay->commands()], [[], []]);

    $usual = ['a' => " -- why\n select 'a';\n", 'b' => ["\tSELECT ?", ['; DELETE FROM t']]];
    same($values($pdo->pipeline(new ArrayObject($usual))), ['a' => 'a', 'b' => '; DELETE FROM t']);
    $nested = text(fn () => $values($pdo->pipeline(["SELECT 'inner'"]))[0] . one($pdo, "SELECT '!'"));
    same($values($pdo->pipeline(["SELECT 'first'", ['SELECT ?', [$nested]]])), ['first', 'inner!']);

    // The first value has been quoted for the old mode.
    $changes = text(fn () => (string) $pdo->exec("SET sql_mode = 'NO_BACKSLASH_ESCAPES'"));
    $run = fn () => $pdo->pipeline([['SELECT ?', ["', 2 -- "]], ['SELECT ?', [$changes]]]);
    throws(PDOException::class, 'changed while the queries were being read', $run);
    $run = fn () => $pdo->pipeline(['SELECT 1', ['SELECT ?', [text(fn () => (string) $pool->put($pdo))]]]);
    throws(PDOException::class, 'returned to the pool', $run);

    $pdo = $pool->get();
    $made = [];
    $pdo->setAttribute(PDO::ATTR_STATEMENT_CLASS, [Meddling::class, [function ($statement) use (&$made) {
        ($made[0] ?? null)?->closeCursor();
        $made[] = $statement;
    }]]);
    throws(PDOException::class, 'changed while', fn () => $pdo->pipeline(["SELECT 'a'", "SELECT 'b'"]));
    array_map(fn ($statement) => $statement->execute(), $made);
    same($values($made), ['a', 'b']);

    $pdo->setAttribute(PDO::ATTR_STATEMENT_CLASS, [Meddling::class, [function ($statement) use (&$last) {
        $last = $statement;
    }]]);
    $fails = text(fn () => throw new LogicException('no text'));
    throws(LogicException::class, 'no text', fn () => $pdo->pipeline([['SELECT ?', [$fails]]]));
    same([$last->execute(['own']), $last->fetchColumn()], [true, 'own']);
    $closes = text(function () use (&$last) {
        return (string) $last->closeCursor();
    });
    $relay->commands();
    throws(ValueError::class, 'not a plain read', fn () => $pdo->pipeline([['INSERT INTO t VALUES (?)', [$closes]]]));
    same($relay->commands(), []);
    $last = null;
    $pool->put($pdo);

    $pdo = $pool->get();
    $pdo->setAttribute(PDO::MYSQL_ATTR_USE_BUFFERED_QUERY, false);
    $unread = $pdo->query("SELECT 'unread'");
    throws(PDOException::class, '2014', fn () => $pdo->pipeline(['SELECT 1']));
    same($unread->fetchAll(PDO::FETCH_COLUMN), ['unread']);
    $statements = $pdo->pipeline(["SELECT 'a'", "SELECT 'b'"]);
    $pool->put($pdo);
    same($values($statements), ['a', 'b'], 'buffered');
}
echo 'ok';
?>
--EXPECT--
ok
