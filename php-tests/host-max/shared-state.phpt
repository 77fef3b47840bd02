--TEST--
The shared state is private, follows no link, and its loss stops host_max only
--INI--
memory_limit=512M
--FILE--
<?php
use RustPool\Testing\{Account, Process, Worker};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$inDir = function (string $dir) use ($account) {
    $worker = new Worker($account, 1, [], ['rustpool.shared_dir' => $dir]);
    same($worker->run('[one($pool->get(), "SELECT 1"), $pool->stats()["acquired"]]'), [1, 1], 'without host_max');
    return [
        $worker->run('one((new RustPool(getenv("DSN"), 1, ["host_max" => 1]))->get(), "SELECT 1")'),
        $worker->run('strlen(RustPool::metrics()) > 0'),
    ];
};
$own = '/rustpool-' . posix_geteuid();
same($inDir($dir = temp_dir()), [1, true]);
foreach ([$dir . $own, ...glob("$dir$own/*")] as $path) {
    same(fileperms($path) & 0077, 0, $path);
    lacks($path . (is_file($path) ? file_get_contents($path) : ''), Account::PASSWORD);
}
same($inDir($dir), [1, true], 'after kill -9');

$target = temp_dir();
$traps = [
    fn ($dir) => rmdir($dir),
    fn ($dir) => symlink($target, $dir . $own),
    fn ($dir) => mkdir($dir . $own) && chmod($dir . $own, 0777),
    ...(posix_geteuid() === 0 ? [fn ($dir) => mkdir($dir . $own, 0700) && chown($dir . $own, 65534)] : []),
    fn ($new) => mkdir($new . $own, 0700)
        && array_map(fn ($path) => symlink("$target/victim", $new . $own . '/' . basename($path)), glob("$dir$own/*")),
];
foreach ($traps as $trap) {
    $trap($trapped = temp_dir());
    [$capped, $metrics] = $inDir($trapped);
    contains($capped, "host_max cannot use $trapped$own (see rustpool.shared_dir)");
    contains($metrics, 'RustPool::metrics() cannot use');
}
same(glob("$target/*"), []);

// Growing a file past `ulimit -f` would end the process with SIGXFSZ.
$code = 'echo one((new RustPool(getenv("DSN")))->get(), "SELECT 42"), attempt(RustPool::metrics(...))->getMessage();';
$limited = ['prlimit', '--fsize=0', ...Process::php($code, ['rustpool.shared_dir' => temp_dir()])];
$output = Process::output($limited, ['DSN' => $account->dsn()]);
contains($output, '42RustPool::metrics() cannot use');
contains($output, 'is larger than ulimit -f allows');
echo 'ok';
?>
--EXPECT--
ok
