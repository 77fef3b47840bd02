--TEST--
WordPress and MediaWiki install, log in, write and read under the takeover, and give the pages that they give without
--SKIPIF--
<?php
require __DIR__ . '/../support/bootstrap.php';
needs('mysqli');
needs('fpm');
needs('apcu');
?>
--FILE--
<?php
use RustPool\Bench\Apps\{MediaWiki, WordPress};
use RustPool\Bench\Site;

require __DIR__ . '/../support/bootstrap.php';

// What differs between any two requests: ids, times and the parser's report.
$changing = '/"wgRequestId":"\w+"|"wgBackendResponseTime":\d+|"wgPageParseReport":.*|<!--.*?-->/s';
$plain = fn (string $page) => explode("\n", preg_replace($changing, '', $page));

foreach ([new WordPress(), new MediaWiki()] as $app) {
    $account = account();
    $sites = [
        'takeover' => new Site($account, 'takeover', null),
        'shared' => new Site($account, 'multiplex', null, ini: ['rustpool.host_max' => 2]),
    ];
    foreach ($sites as $name => $site) {
        $app->start($site);
        $app->logIn($site);
        $app->write($site, "Written by $name: a\\b é 🐘");
        contains(current($app->pages($site)), "Written by $name: a\\b é 🐘");
        $site->forgetCookies();
    }
    $app->start($stock = new Site($account, 'stock', null));
    $expected = array_map($plain, $app->pages($stock));
    lacks($stock->metrics(), $account->name);
    foreach ($sites as $name => $site) {
        foreach (array_map($plain, $app->pages($site)) as $page => $lines) {
            $theirs = $expected[$page];
            same(array_diff_assoc($lines, $theirs), array_diff_assoc($theirs, $lines), "$name, $page");
            same(count($lines) > 20, true, "$name, $page");
        }
        $isReused = $site->count('acquired_total') > 2 * $site->count('created_total');
        same($isReused, true, "$name reuses its connections: {$site->metrics()}");
        lacks($site->fpm->log(), 'RustPool');
    }
}
echo 'ok';
?>
--EXPECT--
ok
