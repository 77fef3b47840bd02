--TEST--
A worker that can write to no folder, as in an empty chroot, logs in
--FILE--
<?php
use RustPool\Testing\{Process, Server};

require __DIR__ . '/../support/bootstrap.php';

// Only root may chroot, and only without threads. Otherwise the missing folders have the same effect.
$code = 'posix_geteuid() === 0 && !PHP_ZTS && chroot(getenv("EMPTY"));
    $pool = new RustPool(getenv("DSN"), 20);
    $held = array_map(fn () => $pool->get(), range(1, 20));
    echo count(array_unique(array_map(id(...), $held))), " ";
    echo attempt(fn () => (new RustPool(getenv("DSN"), 1, ["password" => "wrong"]))->get())->errorInfo[1];';
$ini = ['rustpool.shared_dir' => '/missing', 'error_log' => '/dev/null'];
foreach (['', ';ssl_mode=required'] as $transport) {
    $account = account();
    // Its first login needs the password itself.
    if (Server::isMySql() && !Server::isMySql57()) {
        $password = $account::PASSWORD;
        $account->admin()->exec("ALTER USER $account->name IDENTIFIED WITH caching_sha2_password BY '$password'");
    }
    $environment = ['DSN' => $account->dsn() . $transport, 'EMPTY' => temp_dir(), 'TMPDIR' => '/missing'];
    same(Process::output(Process::php($code, $ini), $environment), '20 1045');
}
echo 'ok';
?>
--EXPECT--
ok
