--TEST--
The manual's worker loop gives each request a clean session, and its own name
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('threads');
?>
--FILE--
<?php
use RustPool\Testing\ThreadHost;

require __DIR__ . '/../support/bootstrap.php';


$account = account();
$account->admin()->exec('CREATE TABLE rows_ (n INT)');
$host = new ThreadHost($account, ['rustpool.takeover' => 1, 'rustpool.max' => 1, 'rustpool.timeout' => 0]);
$stage = 'function frankenphp_handle_request(callable $handler): bool
    {
        return ($GLOBALS["script"] = host_next_request()) && [$handler()];
    }
    function handle(PDO $pdo): void
    {
        require $GLOBALS["script"];
    }';
$recipes = snippets('php', 'docs/threads.md');
same(count($recipes), 2);
foreach ($recipes as $recipe) {
    $recipe = preg_replace("/'mysql:.*?'/", 'getenv("DSN")', $recipe);
    $workers = $host->threads(2);
    foreach ($workers as $worker) {
        $worker->send("$stage $recipe");
        same($worker->receive(), '');
    }
    $ids = [];
    foreach ([0, 1, 0, 0, 1] as $turn => $number) {
        $mess = '$pdo->exec("SET @mess = 1; BEGIN; INSERT INTO rows_ VALUES (1)")';
        $request = 'array_column(RustPool::connections(), "request", "connection_id")[id($pdo)]';
        $seen = "[one(\$pdo, 'SELECT @mess'), one(\$pdo, 'SELECT COUNT(*) FROM rows_'), $request, id(\$pdo), $mess]";
        [$variable, $rows, $name, $ids[]] = $workers[$number]->run($seen, "/page/$turn?token=secret");
        same([$variable, $rows, $name], [null, 0, "GET /page/$turn"]);
    }
    same(count(array_unique($ids)), 1);
    array_map(fn ($worker) => same($worker->end(), ''), $workers);
}
echo 'ok';
?>
--EXPECT--
ok
