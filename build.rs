//! Generates bindings for the PHP being built for, sets up the link, and hashes the source.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The types that ext-php-rs already defines, and whose safe methods we want.
const SHARED_TYPES: &str =
    "zval|zend_string|zend_object|HashTable|zend_array|zend_class_entry|zend_execute_data|zend_function";

const FUNCTIONS: &[&str] = &[
    "_call_user_function_impl|zend_call_known_function|zend_create_fake_closure",
    "zend_fiber_(switch_blocked|destroy_context)",
    "zend_(parse_parameter|wrong_parameters_count_error|argument_type_error|add_attribute)",
    "zend_(throw_exception_object|is_unwind_exit|is_graceful_exit|update_property|read_property)",
    "object_init_ex|object_properties_init|zend_object_std_(init|dtor)|zend_std_get_(gc|properties)|zend_declare_class_constant_long",
    "zend_(get_constant_str|get_executed_filename_ex|get_executed_lineno|memory_usage|hash_str_find)|zval_get_long_func",
    "zend_(ini_string_ex|unregister_ini_entries)|cfg_get_string|php_ini_get_configuration_hash|display_ini_entries",
    "_php_stream_copy_to_mem|zend_fetch_resource2|php_file_le_p?stream",
    "php_check_open_basedir_ex|php_log_err_with_severity|_php_stream_sock_open_from_socket",
    "expand_filepath|php_getenv|tsrm_mutex_(lock|unlock)|ts_resource_ex|virtual_cwd_activate",
];

const MYSQLI_HEADERS: [&str; 4] = [
    "ext/mysqlnd/mysqlnd.h",
    "ext/mysqlnd/mysqlnd_alloc.h",
    "ext/mysqlnd/mysqlnd_ext_plugin.h",
    "ext/mysqli/php_mysqli_structs.h",
];

fn main() {
    // Our thread and fork handlers outlive dlclose.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-env-changed=PHP_CONFIG");
    // Only workers that were built from the same source read each other's sessions.
    let mut source = DefaultHasher::new();
    for path in ["build.rs", "Cargo.lock", "src"] {
        println!("cargo::rerun-if-changed={path}");
        hash_files(path.as_ref(), &mut source);
    }
    println!("cargo::rustc-env=SOURCE_HASH={:016x}", source.finish());

    let version: u32 = php_config("--vernum").parse().expect("php-config --vernum gives a number");
    assert!((80200..80600).contains(&version), "RustPool needs PHP 8.2 to 8.5, not {}", php_config("--version"));
    for (name, first) in [("php84", 80400), ("php85", 80500)] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if version >= first {
            println!("cargo::rustc-cfg={name}");
        }
    }

    let include_dir = PathBuf::from(php_config("--include-dir"));
    let settings = fs::read_to_string(include_dir.join("main/php_config.h")).expect("PHP's headers are installed");
    println!("cargo::rustc-check-cfg=cfg(zts)");
    if settings.lines().any(|line| line.starts_with("#define ZTS ")) {
        println!("cargo::rustc-cfg=zts");
    }

    // Without these, the takeover covers only PDO.
    let has_mysqli = MYSQLI_HEADERS.iter().all(|header| include_dir.join(header).is_file());
    println!("cargo::rustc-check-cfg=cfg(mysqli)");
    let mut includes = String::new();
    if has_mysqli {
        println!("cargo::rustc-cfg=mysqli");
        includes.extend(MYSQLI_HEADERS.map(|header| format!("#include \"{header}\"\n")));
    }

    let header = r#"
        #include "php.h"
        #include "php_ini.h"
        #include "php_network.h"
        #include "ext/standard/basic_functions.h"
        #include "ext/standard/file.h"
        #include "zend_attributes.h"
        #include "zend_closures.h"
        #include "zend_exceptions.h"
        #include "zend_fibers.h"
        #include "ext/pdo/php_pdo_driver.h"
        #if PHP_VERSION_ID >= 80400
        #include "ext/pdo/pdo_sql_parser.h"
        #endif
    "#;
    let bindings = bindgen::Builder::default()
        .header_contents("rustpool.h", &format!("{header}\n{includes}"))
        .clang_args(php_config("--includes").split_whitespace())
        .clang_arg("-D_GNU_SOURCE")
        .allowlist_type("pdo_.*|zend_module_dep|zend_fiber|zend_fiber_flag")
        .allowlist_var(
            "PDO_.*|MODULE_DEP_.*|IS_OBJ_FREE_CALLED|EG_FLAGS_IN_SHUTDOWN|GC_(IMMUTABLE|PERSISTENT)|ZEND_(INTERNAL_CLASS|INTERNAL_FUNCTION|INI_STAGE_.*|ACC_NOT_SERIALIZABLE|ATTRIBUTE_PERSISTENT)",
        )
        .allowlist_type("MY_MYSQL|MY_STMT|MYSQLI_RESOURCE|mysqli_object|zend_mysqli_globals|enum_mysqlnd_collected_stats")
        .allowlist_type("st_mysqlnd_(plugin_methods_xetters|allocator_methods)")
        .allowlist_var("module_registry|std_object_handlers|zend_interrupt_function|gc_collect_cycles")
        .allowlist_function(FUNCTIONS.join("|"))
        .blocklist_type(SHARED_TYPES)
        .blocklist_type(
            "_(zval_struct|zend_string|zend_object|zend_array|zend_class_entry|zend_execute_data|zend_function)",
        )
        .blocklist_type("_?zend_(object_handlers|module_entry|resource)")
        .default_non_copy_union_style(bindgen::NonCopyUnionStyle::ManuallyDrop)
        .prepend_enum_name(false)
        .derive_debug(false)
        .generate_comments(false)
        .generate()
        .expect("the PHP and PDO headers (php-dev) and libclang are installed");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo"));
    bindings.write_to_file(out.join("bindings.rs")).expect("OUT_DIR is writable");
}

fn hash_files(path: &Path, hasher: &mut DefaultHasher) {
    let Ok(entries) = fs::read_dir(path) else { return fs::read(path).ok().hash(hasher) };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.iter().for_each(|path| hash_files(path, hasher));
}

fn php_config(flag: &str) -> String {
    let program = env::var("PHP_CONFIG").unwrap_or_else(|_| "php-config".into());
    let output =
        Command::new(&program).arg(flag).output().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
