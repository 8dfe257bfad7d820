/* tidld: opens the sockets and the cores, serves, and closes them again. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/heap.h"
#include "base/log.h"
#include "daemon/lifecycle.h"
#include "daemon/methods/methods.h"
#include "daemon/publish/publisher.h"
#include "daemon/service/peer.h"
#include "daemon/settings.h"
#include "daemon/store/location.h"
#include "daemon/system/systemd.h"

enum {
    EXIT_USAGE = 2,
    LARGEST_REUSED_BLOCK = 64 << 20,
    OTHER_DESCRIPTORS = 64, /* besides connections: listeners, the store, cores and the loop */
};

/* Out of descriptors, libuv drops clients without a word. The daemon's own limit comes first. */
static void fit_descriptors(struct limits *limits, bool publishes)
{
    const rlim_t others =
        OTHER_DESCRIPTORS + PEER_MAX_SURPLUS + (publishes ? PUBLISHER_MAX_SUBSCRIBERS : 0);
    rlim_t wanted = (rlim_t)limits->max_connections + others;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= wanted)
        return;
    struct rlimit raised = {MIN(wanted, files.rlim_max), files.rlim_max};
    rlim_t allowed = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
    if (allowed >= wanted)
        return;
    limits->max_connections = (int)(allowed > 2 * others ? allowed - others : allowed / 2);
    log_warning("the process may open %d files, so --max-connections is %d", (int)allowed,
                limits->max_connections);
}

static bool open_sockets(const struct settings *settings, struct sockets *sockets,
                         struct error *err)
{
    for (int i = 0; i < systemd_socket_count(); i++)
        if (!sockets_adopt(sockets, SYSTEMD_FIRST_SOCKET + i, err))
            return false;
    struct text_list urls = settings->listen;
    const char *default_url = DEFAULT_URL;
    if (urls.count == 0 && sockets->count == 0)
        urls = (struct text_list){&default_url, 1};
    for (int i = 0; i < urls.count; i++) {
        struct url url;
        if (!url_parse(urls.items[i], &url, err) || !sockets_listen(sockets, &url, err))
            return false;
    }
    return true;
}

/* A subscriber cannot show a token, so where calls need one, only a file's mode can keep others
 * out. */
static bool open_publishing(const struct settings *settings, struct sockets *sockets,
                            struct error *err)
{
    for (int i = 0; i < settings->publish.count; i++) {
        struct url url;
        if (!url_parse(settings->publish.items[i], &url, err))
            return false;
        if (settings->tokens && !settings->insecure && url.scheme != URL_IPC)
            return fail(err, ERR_INVALID_ARGUMENT,
                        "--publish: subscribers cannot show a token, so anyone could read the "
                        "results; use an ipc:// address, or add --insecure");
        if (!sockets_listen(sockets, &url, err))
            return fail_within(err, "--publish");
    }
    return true;
}

static bool serve_on_cores(const struct settings *settings, const struct backends *backends,
                           struct endpoints *endpoints, struct error *err)
{
    struct scheduler_options cores = {{backends->chosen, backends->host},
                                      .queue_limit = settings->limits.max_queue,
                                      .host_threads = backends_host_processors()};
    struct service_options options = {
        .limits = settings->limits,
        .store_folder = settings->store,
        .tokens_path = settings->tokens,
        .backend = backends->chosen,
        .isa = backends->isa,
        .scheduler = scheduler_open(&cores, err),
        .methods = methods,
    };
    if (!options.scheduler)
        return false;
    bool ok = daemon_serve(options, endpoints, err);
    scheduler_close(options.scheduler);
    return ok;
}

static bool serve(struct pool *pool, struct settings *settings, struct error *err)
{
    log_open("tidld", (enum log_level)settings->log_level, true);
    /* A client that leaves, or a file past RLIMIT_FSIZE, is an error to handle. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    daemon_hold_signals();
    heap_reuse_blocks(MIN(settings->limits.max_memory / 16, LARGEST_REUSED_BLOCK));
    fit_descriptors(&settings->limits, settings->publish.count > 0);
    if (settings->insecure && !settings->tokens)
        log_warning("--insecure: whoever reaches this daemon may load, replace and delete models");

    mode_t ipc_mode = (mode_t)strtol(settings->ipc_mode, NULL, 8);
    bool allow_remote = settings->tokens || settings->insecure;
    struct endpoints endpoints = {{allow_remote, ipc_mode},
                                  {settings->insecure, ipc_mode},
                                  {{allow_remote}, settings->http_names},
                                  settings->pid_file};
    struct backends backends = {0};
    bool ok = open_sockets(settings, &endpoints.rpc, err) &&
              open_publishing(settings, &endpoints.publish, err) &&
              store_locate(pool, &settings->store, &endpoints.rpc.items[0], err) &&
              http_listen(pool, &endpoints.http, settings->http, err) &&
              backends_open(&backends, &settings->backends, err) &&
              serve_on_cores(settings, &backends, &endpoints, err);
    sockets_close(&endpoints.rpc);
    sockets_close(&endpoints.publish);
    sockets_close(&endpoints.http.sockets);
    backends_close(&backends);
    return ok;
}

static int report(const struct error *err, int status)
{
    log_error("%s", err->message);
    return status;
}

static int run(struct pool *pool, struct command_line line)
{
    struct settings settings;
    struct error err;
    if (!settings_read(pool, &settings, line, &err))
        return report(&err, err.code == ERR_UNAVAILABLE ? EXIT_FAILURE : EXIT_USAGE);
    if (settings.help)
        settings_print_help(stdout);
    else if (settings.version)
        puts("tidld " TIDLD_VERSION);
    else if (settings.doctor)
        return backends_examine(&settings.backends, stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
    else if (settings.fit_firmware)
        return backends_fit_firmware(&settings.backends, stdout, &err) ? EXIT_SUCCESS
                                                                       : report(&err, EXIT_FAILURE);
    else if (!serve(pool, &settings, &err))
        return report(&err, err.code == ERR_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    log_open("tidld", LOG_LEVEL_INFO, false);
    struct pool pool = {0};
    int status = run(&pool, (struct command_line){argv + 1, argc - 1});
    pool_free(&pool);
    return status;
}
