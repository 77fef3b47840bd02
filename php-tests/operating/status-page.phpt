--TEST--
The status page shows another process's connections, audit and metrics, with names as text
--CONFLICTS--
audit
--FILE--
<?php
use RustPool\Testing\{Account, Audit, Process};

require __DIR__ . '/../support/bootstrap.php';

Audit::clear();
$account = account();
$name = "<script>\"$account->name\",\\} 1";
$pool = $account->pool(1, ['name' => $name, 'multiplex' => true, 'audit' => true]);
[$pdo, $line] = [$pool->get(), __LINE__];
$pdo->beginTransaction();
attempt(fn () => $pdo->exec('DO `<script>`'));
$page = Process::output([PHP_BINARY, __DIR__ . '/../../examples/status.php']);
$start = '<tr><td>' . htmlspecialchars($name) . '<td>';
contains($page, '<tr><th>pool<th>pid<th>state<th>connection_id<th>seconds<th>taken_at<th>pinned_by<th>request');
contains($page, $start . getmypid() . '<td>in_use<td>' . id($pdo) . '<td>');
contains($page, str_replace('FILE', __FILE__, "<td>FILE:$line<td>transaction<td>FILE<td>FILE:" . ($line + 1) . "\n"));
contains($page, "    DO `&lt;script&gt;`\n");
contains($page, "{$start}pins_total cause=&quot;transaction&quot;<td>1\n");
array_map(fn ($part) => lacks($page, $part), ['<script>', 'Warning', '_bucket', "{$start}leaks", Account::PASSWORD]);
echo 'ok';
?>
--EXPECT--
ok
