--TEST--
A link that is lost, left in the middle of a reply or given to another user harms no later one
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
?>
--INI--
rustpool.takeover=1
rustpool.max=1
mysqli.allow_local_infile=1
memory_limit=512M
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec('CREATE TABLE t (s LONGTEXT)');
$isClean = fn () => same(one($account->link(), 'SELECT COUNT(*) FROM t'), '0');

$link = $account->link();
$account->kill($link->thread_id);
same(throws(mysqli_sql_exception::class, 'gone away', fn () => $link->query('DO 1'))->getCode(), 2006);
$isClean();

$link = $account->link([MYSQLI_OPT_READ_TIMEOUT => 1]);
$id = $link->thread_id;
throws(mysqli_sql_exception::class, 'gone away', fn () => $link->query('SELECT SLEEP(100)'));
eventually(fn () => !in_array($id, $account->connections()));

$unfinished = [
    fn ($link) => $link->query(numbers(100000), MYSQLI_USE_RESULT),
    fn ($link) => $link->query('SELECT SLEEP(0.1)', MYSQLI_ASYNC),
    fn ($link) => $link->multi_query("BEGIN; INSERT INTO t VALUES ('a'); SELECT 1"),
    fn ($link) => [
        $it = $link->prepare('INSERT INTO t VALUES (?)'), $it->bind_param('b', $no), $it->send_long_data(0, 'a'),
    ],
];
foreach ($unfinished as $leave) {
    $outliving = $leave($link = $account->link());
    $link->close();
    $isClean();
    @attempt(function () use (&$outliving) {
        $outliving = null;
    });
}

// A row that needs several packets, and a file that does.
$link = $account->link();
$part = "REPEAT('x', 9000000)";
same(array_map(strlen(...), $link->query("SELECT $part, $part")->fetch_row()), [9000000, 9000000]);
file_put_contents($path = temp_dir() . '/rows', str_repeat("row\n", 100000));
$link->begin_transaction();
$link->query("LOAD DATA LOCAL INFILE '$path' INTO TABLE t");
same([$link->affected_rows, $link->info], [100000, 'Records: 100000  Deleted: 0  Skipped: 0  Warnings: 0']);
$link->close();
$isClean();

// The server waits for a file, and must not take the next borrower's command for it.
foreach (['DO 0', 'SET NAMES latin1'] as $first) {
    $link = $account->link();
    $link->multi_query("$first; LOAD DATA LOCAL INFILE '$path' INTO TABLE t");
    // After a setting this reads ahead, as far as the request for the file.
    $link->real_escape_string("'");
    $link->close();
    $isClean();
}

// A link that is lost in the middle of a file says so.
class Source
{
    public static Closure $beforeRead;
    public $context;
    private int $left = 2000;

    public function __call(string $method, array $arguments): mixed
    {
        $method === 'stream_read' && $this->left === 2000 && (self::$beforeRead)();
        return match ($method) {
            'stream_read' => $this->left-- > 0 ? str_repeat("\3row\n", 1600) : '',
            'stream_eof' => $this->left < 0,
            default => true,
        };
    }
}

stream_wrapper_register('source', Source::class);
$link = $account->link();
$id = $link->thread_id;
Source::$beforeRead = fn () => $account->kill($id);
$lost = attempt(fn () => @$link->query("LOAD DATA LOCAL INFILE 'source://' INTO TABLE t"));
// From PHP 8.4, mysqlnd takes the missing reply for a malformed one.
same(in_array($lost->getCode(), [2006, 2027]), true, $lost->getMessage());
$isClean();

// Another user has a new session, and no statement of the last one runs in it.
$other = account();
$link = $account->link();
$old = $link->prepare("SELECT 'old'");
$link->multi_query('SET @a = 1');
same($link->change_user($other->name, $other::PASSWORD, $other->name), true);
$new = $link->prepare("SELECT 'new'");
same(throws(mysqli_sql_exception::class, 'Unknown prepared statement', $old->execute(...))->getCode(), 1243);
$link->multi_query("DO 0; SELECT CONCAT_WS(',', @a, CURRENT_USER(), DATABASE())");
same([$link->next_result(), $link->store_result()->fetch_column()], [true, "$other->name@%,$other->name"]);
$isClean();
$link->query('USE information_schema');
$change = fn () => $link->change_user($account->name, 'no', null);
$refused = throws(mysqli_sql_exception::class, 'Access denied', $change);
same($refused->getSqlState(), '28000');
if (Server::isMySql()) {
    throws(mysqli_sql_exception::class, 'gone away', fn () => $link->query('DO 0'));
} else {
    same(one($link, 'SELECT CONCAT(CURRENT_USER(), DATABASE())'), "$other->name@%information_schema");
}

$log = capture_log();
ini_set('rustpool.slow_after', '0.05');
$account->link()->execute_query('SELECT SLEEP(?), 7', [0.1]);
contains(implode($log()), 'SELECT SLEEP(?), ?');
echo 'ok';
?>
--EXPECT--
ok
