--TEST--
With rustpool.takeover, new PDO and its subclasses borrow and return on free
--INI--
rustpool.takeover=1
rustpool.max=2
rustpool.timeout=0
rustpool.keepalive=off
rustpool.init="SET @mark = 7"
--FILE--
<?php
use RustPool\Testing\Account;

require __DIR__ . '/../support/bootstrap.php';

class Reconnecting extends PDO
{
    public function __construct(private string $dsn)
    {
        parent::__construct($dsn, options: [
            PDO::ATTR_CASE => PDO::CASE_UPPER,
            'mine' => 1,
        ]);
    }

    public function reconnect()
    {
        self::__construct($this->dsn);
    }
}

$account = account();
$dsn = $account->dsn();
$pdo = new PDO($dsn);
$id = id($pdo);
same([$pdo::class, one($pdo, 'SELECT @mark')], [PDO::class, 7]);
$pdo->exec('CREATE TABLE t (n INT); BEGIN; INSERT INTO t VALUES (1)');
unset($pdo);
$bare = "mysql:host=127.0.0.1;port={$account->server->port};dbname=$account->name;unknown=1";
eventually(fn () => id(new PDO($bare, $account->name, Account::PASSWORD)) === $id);
same(one(new PDO($dsn), 'SELECT COUNT(*) FROM t'), 0);

$child = new Reconnecting($dsn);
$old = $child->prepare('SELECT 1');
$child->reconnect();
same($child->query('SELECT 1 a')->fetch(PDO::FETCH_ASSOC), ['A' => 1]);
throws(PDOException::class, 'returned to the pool', $old->execute(...));
$second = new PDO($dsn);
throws(RustPool\TimeoutException::class, '2 of 2 in use', fn () => new PDO($dsn));
throws(PDOException::class, 'cannot be constructed again', fn () => $second->__construct('other:'));

$unpooled = id(new PDO("$dsn;rustpool=0"));
eventually(fn () => !in_array($unpooled, $account->connections()));
throws(PDOException::class, 'could not find driver', fn () => new PDO('other:x'));
same(in_array('mysql', PDO::getAvailableDrivers()), true);

ob_start();
phpinfo(INFO_MODULES);
$info = ob_get_clean();
contains($info, "RustPool => enabled\nVersion => " . phpversion('rustpool'));
$client = $second->getAttribute(PDO::ATTR_CLIENT_VERSION);
contains($info, "PDO Driver for MySQL => enabled\nClient API version => $client");
contains($info, 'rustpool.max => 2 => 2');

$refusals = [
    'max' => 'rustpool.max must be',
    'reset' => '"reset" must be',
    'takeover' => 'true or false',
];
foreach ($refusals as $key => $why) {
    ini_set("rustpool.$key", 'lots');
    throws(PDOException::class, $why, fn () => new PDO($dsn));
    ini_restore("rustpool.$key");
}
echo 'ok';
?>
--EXPECT--
ok
