--TEST--
The status page shows another process's connections and metrics, with names as text
--FILE--
<?php
use RustPool\Testing\{Account, Process};

require __DIR__ . '/../support/bootstrap.php';

$account = account();
$name = "<script>\"$account->name\",\\} 1";
$pool = $account->pool(1, ['name' => $name, 'multiplex' => true]);
[$pdo, $line] = [$pool->get(), __LINE__];
$pdo->beginTransaction();
$page = Process::output([PHP_BINARY, __DIR__ . '/../../examples/status.php']);
$start = '<tr><td>' . htmlspecialchars($name) . '<td>';
contains($page, '<tr><th>pool<th>pid<th>state<th>connection_id<th>seconds<th>taken_at<th>pinned_by');
contains($page, $start . getmypid() . '<td>in_use<td>' . id($pdo) . '<td>');
contains($page, '<td>' . __FILE__ . ":$line<td>transaction\n");
contains($page, "{$start}pins_total cause=&quot;transaction&quot;<td>1\n");
array_map(fn ($part) => lacks($page, $part), ['<script>', 'Warning', '_bucket', "{$start}leaks", Account::PASSWORD]);
echo 'ok';
?>
--EXPECT--
ok
