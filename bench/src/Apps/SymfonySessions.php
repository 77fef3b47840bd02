<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\{Installer, Load, Site};

/** Requests of 50 ms that have their session open for the first 10. */
final class SymfonySessions implements UnderLoad
{
    public function load(Site $site): Load
    {
        $script = dirname(__DIR__, 2) . '/scripts/symfony-session.php';
        $site->start(ini: ['session.use_cookies' => 0, 'session.gc_probability' => 0]);
        if (Installer::isEmpty($site->account)) {
            same($site->request($script, ['install' => 1]), 'installed');
        }
        $site->disconnect();
        return new Load($site->account, $site->fpm, $script, [], '/^ok$/D');
    }
}
