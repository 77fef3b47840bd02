--TEST--
A site is the application's own line, not that of a library in between
--FILE--
<?php
require __DIR__ . '/../support/bootstrap.php';

$account = account();
$pool = $account->pool(1, ['name' => $account->name]);
mkdir($vendor = temp_dir() . '/vendor');
file_put_contents("$vendor/library.php", '<?php function connect($it) { return array_map(fn () => $it->get(), [1]); }
    function rows($pool) { yield connect($pool); }
    register_shutdown_function(function () use ($pool, $account) {
        $held = $pool->get();
        echo listed($account->name, "taken_at") === [[__FILE__ . ":4"]] ? "" : "no line of the library";
    });');
require "$vendor/library.php";
$ways = [
    [fn () => connect($pool), __LINE__],
    [fn () => rows($pool)->current(), __LINE__],
];
foreach ($ways as [$way, $line]) {
    $held = $way();
    same(listed($account->name, 'taken_at'), [[__FILE__ . ":$line"]]);
    unset($held);
}

// As Laravel loads routes and views: the file has the library class's scope.
file_put_contents("$vendor/loader.php", '<?php namespace Illuminate; class Loader {
    static function load($path, $pool) { return require $path; } }');
file_put_contents($routes = temp_dir() . '/routes.php', '<?php return fn () => connect($pool);');
require "$vendor/loader.php";
$held = Illuminate\Loader::load($routes, $pool)();
same(listed($account->name, 'taken_at'), [["$routes:1"]]);
unset($held);

// A destructor that runs while an exception unwinds has a frame with no line above it.
file_put_contents("$vendor/guard.php", '<?php class Guard { function __construct(public $pool) {}
    function __destruct() { $GLOBALS["held"] = connect($this->pool); } }');
require "$vendor/guard.php";
attempt(function () use ($pool) {
    $guard = new Guard($pool);
    throw new Exception();
});
same(preg_match('/\.php:[1-9]\d*$/', listed($account->name, 'taken_at')[0][0]), 1);
unset($held);
echo 'ok';
?>
--EXPECT--
ok
