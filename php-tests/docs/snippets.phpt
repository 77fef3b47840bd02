--TEST--
Each PHP example in the manual runs, and each link leads somewhere
--FILE--
<?php
use RustPool\Testing\{Account, Certificates, Process};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$account->admin()->exec("CREATE TABLE users (name TEXT); INSERT INTO users VALUES ('first')");
$account->addDatabase('_1');
[$port, $name, $password] = [$account->server->port, $account->name, Account::PASSWORD];
file_put_contents($secret = temp_dir() . '/secret', "$password\n");
$local = [
    '/host=(?!\$)[^;]*/' => "host=127.0.0.1;port=$port", "/'shop\.cluster.*?'/" => "'localhost:$port'",
    "/'host' => .*?,/" => "'host' => '127.0.0.1', 'port' => $port,",
    "/(dbname=|'dbname' => '|user=|'user' => ')\K(test|shop|app)/" => $name,
    "/(password=|'password' => ')\Ksecret/" => $password,
    '~/run/secrets/db~' => $secret, '~/etc/ssl/rds/[^"]*~' => Certificates::path('ca.pem'),
    "/^('pool' => .*)/s" => '$laravel = laravel(getenv("DSN"), true, [$1])->getConnection();',
];
$before = 'require "' . __DIR__ . '/../support/frameworks.php";
    load_framework("Doctrine/DBAL");
    [$pool, $tenant, $secret] = [new RustPool(getenv("DSN")), 1, "' . $password . '"];
    $tokens = new class ($secret) {
        function __construct(public $token) {}
        function createToken(string $endpoint, string $region, string $user) { return $this->token; }
    };';
// What an example has made must work.
$after = '$used = match (true) {
        isset($laravel) => $laravel->getPdo(),
        isset($db) => $db->getNativeConnection(),
        isset($config) => Doctrine\DBAL\DriverManager::getConnection(
            ["driver" => "pdo_mysql", "host" => "127.0.0.1", ...json_decode(getenv("LOGIN"), true)],
            $config,
        )->getNativeConnection(),
        default => $pool->get(),
    };
    echo "\n", $used::class, " ", one($used, "SELECT DATABASE()");';
$env = ['DSN' => $account->dsn()];
$env['LOGIN'] = json_encode(['port' => $port, 'dbname' => $name, 'user' => $name, 'password' => $password]);

chdir(__DIR__ . '/../..');
$count = 0;
foreach (glob('{.,docs}/*.md', GLOB_BRACE) as $file) {
    foreach (snippets('php', $file) as $snippet) {
        $code = preg_replace(array_keys($local), $local, $snippet);
        same(substr_count($code, 'mysql:') <= substr_count($code, "$port"), true, "leads to another server: $code");
        $output = Process::output(Process::php("$before $code $after"), $env);
        same(strrchr($output, "\n"), "\nRustPool\Connection $name", $code);
        lacks($output, 'Warning');
        $count++;
    }
    preg_match_all('/\]\((?!https:)([^)#]*)#?([^)]*)\)/', file_get_contents($file), $links, PREG_SET_ORDER);
    foreach ($links as [$link, $path, $anchor]) {
        same(is_file($target = $path ? dirname($file) . "/$path" : $file), true, "$file $link");
        preg_match_all('/^#+ (.*)/m', file_get_contents($target), $headings);
        $anchors = preg_replace(['/[^\w -]/', '/ /'], ['', '-'], array_map('strtolower', $headings[1]));
        same($anchor === '' || in_array($anchor, $anchors), true, "$file $link");
    }
}
same($count >= 10, true);
echo 'ok';
?>
--EXPECT--
ok
