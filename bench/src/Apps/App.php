<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\Site;

/** An application that knows nothing of the pool, and one typical request of it. */
interface App
{
    /**
     * Sets the application up on a site and logs in.
     *
     * @return \Closure(): void the request to time, which checks its response
     */
    public function install(Site $site): \Closure;
}
