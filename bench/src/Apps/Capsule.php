<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\Site;

/** Laravel's database layer with nothing around it. */
final class Capsule implements App
{
    public function install(Site $site): \Closure
    {
        $site->start();
        $query = ['as' => $site->contender === 'persistent' ? 'laravel-stock native' : 'laravel-new native'];
        $script = dirname(__DIR__, 2) . '/scripts/request.php';
        return static fn () => same($site->request($script, $query + ['queries' => 5]), 'ok');
    }
}
