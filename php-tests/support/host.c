/*
 * A server on PHP's embed SAPI with the traits of FrankenPHP: small stacks, threads that come and go, a reload in the
 * same process, and a worker loop. ThreadHost.php drives it.
 *
 * Each line on the standard input is the path of a socket, for which a thread starts. An empty line waits for all
 * threads to end, and then reloads. A thread reads lines of "URI SCRIPT", and ends each response with a NUL.
 */

#include <malloc.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "sapi/embed/php_embed.h"

#define STACK_BYTES (512 * 1024)
#define MOST_THREADS 1024
#define LINE_BYTES 1024

static __thread FILE *client;
static __thread char line[LINE_BYTES];
static __thread bool skips_shutdown;

static size_t write_to_client(const char *bytes, size_t length)
{
    int fd = client ? fileno(client) : STDOUT_FILENO;
    send(fd, bytes, length, MSG_NOSIGNAL);
    return length;
}

static void flush_nothing(void *context)
{
    (void) context;
}

/* Gives the script, or NULL once the client has hung up. */
static char *read_request(void)
{
    SG(request_info).request_method = NULL;
    SG(request_info).request_uri = NULL;
    if (!fgets(line, sizeof line, client)) {
        return NULL;
    }
    char *rest;
    SG(request_info).request_method = "GET";
    SG(request_info).request_uri = strtok_r(line, " ", &rest);
    return strtok_r(NULL, "\n", &rest);
}

/* Ends a response and waits for the next request, with no hook of any module in between. Gives its script or null. */
static PHP_FUNCTION(host_next_request)
{
    ZEND_PARSE_PARAMETERS_NONE();
    sapi_deactivate();
    write_to_client("", 1);
    char *script = read_request();
    sapi_activate();
    if (script) {
        RETURN_STRING(script);
    }
}

/* Ends the thread with no request shutdown, as after a fatal error within that. */
static PHP_FUNCTION(host_abandon_thread)
{
    ZEND_PARSE_PARAMETERS_NONE();
    (void) return_value;
    skips_shutdown = true;
    zend_bailout();
}

/* Of the whole process, by malloc. */
static PHP_FUNCTION(host_allocated_bytes)
{
    ZEND_PARSE_PARAMETERS_NONE();
    RETURN_LONG(mallinfo2().uordblks);
}

ZEND_BEGIN_ARG_INFO(no_arguments, 0)
ZEND_END_ARG_INFO()

static const zend_function_entry functions[] = {
    PHP_FE(host_next_request, no_arguments)
    PHP_FE(host_abandon_thread, no_arguments)
    PHP_FE(host_allocated_bytes, no_arguments)
    PHP_FE_END
};

static void *serve(void *connection)
{
    client = connection;
    ts_resource(0);
    char *script;
    while ((script = read_request()) && php_request_startup() == SUCCESS) {
        zend_file_handle file;
        zend_stream_init_filename(&file, script);
        php_execute_script(&file);
        zend_destroy_file_handle(&file);
        if (skips_shutdown) {
            break;
        }
        php_request_shutdown(NULL);
        write_to_client("", 1);
    }
    ts_free_thread();
    fclose(client);
    return NULL;
}

static pthread_t start_thread(void *(*work)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, work, argument) != 0) {
        abort();
    }
    pthread_attr_destroy(&attributes);
    return thread;
}

static FILE *connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    strlcpy(address.sun_path, path, sizeof address.sun_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *) &address, sizeof address) != 0) {
        abort();
    }
    return fdopen(fd, "r");
}

/* From module start-up to module shutdown. */
static void *run_php(void *unused)
{
    static pthread_t threads[MOST_THREADS];
    size_t count = 0;
    char path[LINE_BYTES];

    php_tsrm_startup();
    sapi_startup(&php_embed_module);
    php_embed_module.additional_functions = functions;
    if (php_embed_module.startup(&php_embed_module) != SUCCESS) {
        abort();
    }
    puts("started");
    fflush(stdout);
    while (fgets(path, sizeof path, stdin) && path[0] != '\n' && count < MOST_THREADS) {
        path[strcspn(path, "\n")] = '\0';
        /* A thread that has ended keeps its stack until it is joined. */
        while (count > 0 && pthread_tryjoin_np(threads[count - 1], NULL) == 0) {
            count--;
        }
        threads[count++] = start_thread(serve, connect_to(path));
    }
    while (count > 0) {
        pthread_join(threads[--count], NULL);
    }
    php_module_shutdown();
    sapi_shutdown();
    tsrm_shutdown();
    return unused;
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    php_embed_module.ub_write = write_to_client;
    php_embed_module.flush = flush_nothing;
    while (!feof(stdin)) {
        pthread_join(start_thread(run_php, NULL), NULL);
    }
    return 0;
}
