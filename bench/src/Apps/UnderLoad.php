<?php

declare(strict_types=1);

namespace RustPool\Bench\Apps;

use RustPool\Bench\{Load, Site};

/** An application that many workers can serve at once. */
interface UnderLoad
{
    /** Sets the application up on a site, and gives the load of one typical request. */
    public function load(Site $site): Load;
}
