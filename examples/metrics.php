<?php

// A Prometheus endpoint. Any worker of the same system user answers for all of them.
// The labels name your database users and hosts, so keep it off the public site.

declare(strict_types=1);

header('Content-Type: text/plain; version=0.0.4; charset=utf-8');
echo RustPool::metrics();
