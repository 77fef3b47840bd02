--TEST--
A link has what a login on a server with other defaults would give it
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
?>
--INI--
rustpool.takeover=1
--FILE--
<?php
use RustPool\Testing\Server;

require __DIR__ . '/../support/bootstrap.php';

$server = Server::launch(
    '--interactive-timeout=777',
    '--collation-server=utf8mb4_unicode_ci',
    '--sql-mode=NO_BACKSLASH_ESCAPES',
);
$account = $server->account();
foreach ([0 => '28800', MYSQLI_CLIENT_INTERACTIVE => '777'] as $flags => $timeout) {
    foreach (['0', '1', '1', '1'] as $takeover) {
        ini_set('rustpool.takeover', $takeover);
        $link = $account->link(flags: $flags);
        same(is_pooled($link), (bool) $takeover);
        same($link->real_escape_string("a'\\"), "a''\\");
        $result = $link->query("SELECT 'a', @@wait_timeout");
        same([$result->fetch_field()->charsetnr, $result->fetch_column(1)], [224, $timeout]);
        same($link->get_charset()->collation, 'utf8mb4_unicode_ci');
        $link->close();
    }
}
echo 'ok';
?>
--EXPECT--
ok
