#include "cli/correlation_options.h"

#include "cli/command.h"

const struct pk_choice pk_correlation_kinds[] = {
    {"debug-info", PK_BY_DEBUG_INFO, "Read its DWARF."},
    {"binary", PK_BY_BINARY, "Read its sections of records and names."},
    {"", PK_NO_CORRELATION, "Do not (the default)."},
    {0},
};

static struct pk_error *check(const struct pk_correlation_args *args, bool has_debug_info,
                              bool has_binary)
{
    bool has_places = args->asks_servers || args->directories.count;
    if (has_debug_info && (has_binary || has_places))
        return pk_errorf(PK_ERR_USAGE, "Expected only one of -debug-info, -binary-file, "
                                       "-debuginfod or -debug-file-directory");
    if (has_binary && has_places)
        return pk_errorf(PK_ERR_USAGE,
                         "Expected only one of -binary-file, -debuginfod or -debug-file-directory");
    if (has_places && !args->fetched_kind)
        return pk_errorf(PK_ERR_USAGE,
                         "Expected --correlate when --%s is provided; give --correlate=debug-info "
                         "or --correlate=binary, as the program was built",
                         args->asks_servers ? "debuginfod" : "debug-file-directory");
    if (!has_places && args->fetched_kind)
        return pk_errorf(PK_ERR_USAGE, "Expected --debuginfod or --debug-file-directory when "
                                       "--correlate is provided");
    return NULL;
}

struct pk_error *pk_open_correlator(const struct pk_correlation_args *args, unsigned nthreads,
                                    struct pk_correlator **correlator)
{
    size_t ndebug_infos = pk_count_given(&args->debug_infos);
    size_t nbinaries = pk_count_given(&args->binaries);
    struct pk_error *err = check(args, ndebug_infos, nbinaries);
    if (err || !(ndebug_infos || nbinaries || args->fetched_kind))
        return err;
    struct pk_correlator_options options = {
        {(enum pk_correlation_kind)args->fetched_kind, args->max_nwarnings, nthreads},
        ndebug_infos ? args->debug_infos.items : args->binaries.items,
        ndebug_infos + nbinaries,
        {args->directories.items, args->directories.count, args->asks_servers},
    };
    if (options.npaths)
        options.reading.kind = ndebug_infos ? PK_BY_DEBUG_INFO : PK_BY_BINARY;
    return pk_correlator_new(&options, correlator);
}
