/* A PHP extension that prints each method of PDO that the engine's observers see, as OpenTelemetry's hooks do. */

#include "php.h"
#include "zend_observer.h"

static void begin(zend_execute_data *call)
{
    php_printf("%s ", ZSTR_VAL(call->func->common.function_name));
}

static zend_observer_fcall_handlers choose(zend_execute_data *call)
{
    zend_class_entry *scope = call->func->common.scope;
    bool is_of_pdo = scope != NULL && zend_string_equals_literal(scope->name, "PDO");
    return (zend_observer_fcall_handlers) {is_of_pdo ? begin : NULL, NULL};
}

static PHP_MINIT_FUNCTION(tracer)
{
    zend_observer_fcall_register(choose);
    return SUCCESS;
}

static zend_module_entry tracer_module_entry = {
    STANDARD_MODULE_HEADER, "tracer", NULL, PHP_MINIT(tracer), NULL, NULL, NULL, NULL, "1", STANDARD_MODULE_PROPERTIES,
};

ZEND_GET_MODULE(tracer)
