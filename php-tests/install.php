<?php

// Installs from the tarball and from a clone, each outside the checkout, and runs the README's example.

declare(strict_types=1);

use RustPool\Testing\{Process, Server};

require __DIR__ . '/support/bootstrap.php';

$root = dirname(__DIR__);
$server = Server::launch();
$account = $server->account();
$account->admin()->exec("CREATE TABLE users (id INT, name TEXT); INSERT INTO users VALUES (1, 'first user')");
preg_match('/```php\n(.*?)```/s', file_get_contents("$root/README.md"), $example);
$code = preg_replace("/'mysql:.*?'/", var_export($account->dsn(), true), $example[1]);
$runExample = function (string $library) use ($code) {
    copy(PHP_EXTENSION_DIR . '/pdo.so', dirname($library) . '/pdo.so');
    $settings = ['-dextension_dir=' . dirname($library), '-dextension=pdo', '-drustpool.shared_dir=' . sandbox()];
    contains(Process::output([PHP_BINARY, '-n', '-c', 'rustpool.ini', ...$settings, '-r', $code]), 'first user');
};

chdir(temp_dir());
$tarballs = glob("$root/dist/rustpool-*-php" . PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION . '-*.tar.gz');
Process::output(['tar', '--strip-components=1', '-xzf', end($tarballs)]);
same(glob('*'), ['LICENSE', 'rustpool.ini', 'rustpool.php', 'rustpool.so']);
$runExample(realpath('rustpool.so'));

chdir(temp_dir());
Process::output(['git', 'clone', '-q', "file://$root", '.']);
$prefix = temp_dir();
$steps = 'phpize && ./configure --with-php-config="$PHP_CONFIG" && make && make install INSTALL_ROOT="$0"';
// The checkout's target directory spares compiling the dependencies once more.
Process::output(['sh', '-c', $steps, $prefix], ['TARGET_DIR' => "$root/target", 'MAKEFLAGS' => ' ']);
same(Process::output(['git', 'status', '--porcelain']), '', 'changed by the build');
$runExample($prefix . PHP_EXTENSION_DIR . '/rustpool.so');
echo "install: 2 passed, 0 failed\n";
