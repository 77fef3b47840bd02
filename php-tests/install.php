<?php

// Installs from the tarball, from a clone and from the Debian package, and runs the README's example.
// With an argument, only from the clone. Usage: install.php [source]

declare(strict_types=1);

use RustPool\Testing\{Process, Server};

require __DIR__ . '/support/bootstrap.php';

$root = dirname(__DIR__);
$server = Server::launch();
$account = $server->account();
$account->admin()->exec("CREATE TABLE users (id INT, name TEXT); INSERT INTO users VALUES (1, 'first user')");
$code = preg_replace("/'mysql:.*?'/", var_export($account->dsn(), true), snippets('php', 'README.md')[0]);
$runExample = function (string $library, string $ini) use ($code) {
    copy(PHP_EXTENSION_DIR . '/pdo.so', dirname($library) . '/pdo.so');
    $settings = ['-dextension_dir=' . dirname($library), '-dextension=pdo', '-drustpool.shared_dir=' . sandbox()];
    contains(Process::output([PHP_BINARY, '-n', '-c', $ini, ...$settings, '-r', $code]), 'first user');
};

Process::output(['git', 'clone', '-q', "file://$root", $clone = temp_dir()]);
$prefix = temp_dir();
$steps = PHP_PREFIX . '/bin/phpize
    ./configure --with-php-config="$PHP_CONFIG"
    make
    make install INSTALL_ROOT="$0"';
// The checkout's target directory has the dependencies compiled. The clone's own build must not stay there.
$environment = ['TARGET_DIR' => "$root/target", 'PROFILE' => 'dev', 'MAKEFLAGS' => ' '];
Process::output(['env', '-C', $clone, 'sh', '-ec', $steps, $prefix], $environment);
Process::output(['cargo', 'clean', '-q', '-p', 'rustpool', '--target-dir', "$root/target"]);
same(Process::output(['git', '-C', $clone, 'status', '--porcelain']), '', 'changed by the build');
$runExample($prefix . PHP_EXTENSION_DIR . '/rustpool.so', "$clone/rustpool.ini");

if (isset($argv[1])) {
    exit("install from source: passed\n");
}

chdir(temp_dir());
[$php, $version] = [PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION, phpversion('rustpool')];
$tarballs = glob("$root/dist/rustpool-$version-php$php-*.tar.gz");
Process::output(['tar', '--strip-components=1', '-xzf', end($tarballs)]);
same(glob('*'), ['LICENSE', 'rustpool.ini', 'rustpool.php', 'rustpool.so']);
$runExample(realpath('rustpool.so'), 'rustpool.ini');

[$shared, $debian] = [temp_dir(), temp_dir() . '/root'];
copy(glob("$root/dist/php$php-rustpool_{$version}_*.deb")[0], "$shared/rustpool.deb");
file_put_contents("$shared/example.php", "<?php $code");
$suite = parse_ini_file('/etc/os-release')['VERSION_CODENAME'];
$inside = fn (string $script) => trim(
    Process::output(["$root/scripts/in-debian.sh", $suite, $debian, "$shared:/mnt", '--', 'bash', '-euc', $script]),
);
$apt = fn (string $arguments) => $inside("apt-get -qq -y --no-install-recommends $arguments");
$loadedIn = fn () => $inside("for php in php php-fpm$php; do \$php -m 2>&1 | grep -i rustpool || echo none; done");
try {
    $apt('update');
    $apt("install php$php-cli /mnt/rustpool.deb");
    $apt("install php$php-fpm libfcgi-bin");
    same($inside('command -v cargo rustc cc || true'), '', 'compilers');
    $depends = $inside("dpkg-query -W -f '\${Depends}' php$php-rustpool");
    array_map(fn ($part) => contains($depends, $part), ['phpapi-' . basename(PHP_EXTENSION_DIR), 'libssl', 'libc6']);
    // With Debian's own configuration, and so as www-data and with no pdo_mysql.
    $request = "SCRIPT_FILENAME=/mnt/example.php REQUEST_METHOD=GET cgi-fcgi -bind -connect /run/php/php$php-fpm.sock";
    $look = str_replace('sudo -u www-data', 'runuser -u www-data --', snippets('sh', 'docs/monitoring.md')[0]);
    $output = $inside("mkdir -p /run/php && php-fpm$php && $request </dev/null && $look");
    array_map(fn ($part) => contains($output, $part), ['first user', "[pool] => $account->name@", '[state] => idle']);

    $apt("install php$php-mysql");
    contains($inside('php -d rustpool.takeover=1 --ri rustpool'), 'mysqli => pooled');

    $inside("phpdismod -s cli rustpool && echo rustpool.max=7 >>/etc/php/$php/mods-available/rustpool.ini");
    $apt('install --reinstall /mnt/rustpool.deb');
    same($loadedIn(), "none\nrustpool", "an upgrade keeps the administrator's choice");
    contains($inside("php-fpm$php -i"), 'rustpool.max => 7');
    $apt("remove php$php-rustpool");
    same($loadedIn(), "none\nnone", 'after the removal');
    $apt('install /mnt/rustpool.deb');
    same($loadedIn(), "none\nrustpool", 'installed again');
    $apt("purge php$php-rustpool");
    same($inside('find /etc /usr /var/lib/php -iname "*rustpool*"'), '', 'left after the purge');
} finally {
    Process::output([...(posix_geteuid() === 0 ? [] : ['sudo']), 'rm', '-rf', dirname($debian)]);
}
echo "install: 3 passed, 0 failed\n";
