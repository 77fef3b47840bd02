--TEST--
Each PHP example in the manual runs, and each link leads somewhere
--FILE--
<?php
use RustPool\Testing\Manual;

require __DIR__ . '/../support/bootstrap.php';

$manual = new Manual();
$manual->runSnippets();
foreach ($manual->pages() as $file) {
    preg_match_all('/\]\((?!https:)([^)#]*)#?([^)]*)\)/', file_get_contents($file), $links, PREG_SET_ORDER);
    foreach ($links as [$link, $path, $anchor]) {
        same(is_file($target = $path ? dirname($file) . "/$path" : $file), true, "$file $link");
        preg_match_all('/^#+ (.*)/m', file_get_contents($target), $headings);
        $anchors = preg_replace(['/[^\w -]/', '/ /'], ['', '-'], array_map('strtolower', $headings[1]));
        same($anchor === '' || in_array($anchor, $anchors), true, "$file $link");
    }
}
echo 'ok';
?>
--EXPECT--
ok
