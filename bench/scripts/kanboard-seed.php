<?php

// Makes a project with 20 tasks through Kanboard's own models, and prints its id.

declare(strict_types=1);

// This also installs the schema, with the user `admin`.
require "{$_GET['www']}/app/common.php";

$admin = 1;
$project = $container['projectModel']->create(['name' => 'Project'], $admin, true);
$columns = array_keys($container['columnModel']->getList($project));
foreach (range(0, 19) as $n) {
    $container['taskCreationModel']->create([
        'project_id' => $project,
        'column_id' => $columns[$n % count($columns)],
        'title' => 'Task ' . (100 + $n),
        'creator_id' => $admin,
        'owner_id' => $admin,
    ]);
}
echo $project;
