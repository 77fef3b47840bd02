<?php

// Stands in for Composer's autoloader when an example runs.

require __DIR__ . '/Runtime.php';

RustPool\Testing\Runtime::loadRevolt();
