#include "sample/format/write.h"

#include "sample/format/formats.h"
#include "sample/format/gcc.h"
#include "sample/statics.h"

static struct pk_error *check_options(struct pk_sample_kind kind,
                                      const struct pk_sample_write_options *options)
{
    bool is_gcc = options->encoding == PK_SAMPLE_GCC;
    if ((is_gcc || options->encoding == PK_SAMPLE_BINARY) &&
        (kind.has_contexts || kind.is_probe_based))
        return pk_error_of(PK_ERR_UNSUPPORTED,
                           kind.is_probe_based ? PK_CODE_FORMAT_LACKS_PROBES
                                               : PK_CODE_FORMAT_LACKS_CONTEXTS,
                           "%s: " PK_SAY_CANNOT_WRITE ": %s format has no place for %s",
                           options->path, is_gcc ? "GCC's" : "the plain binary",
                           kind.is_probe_based ? "the checksums of probes" : "contexts");
    if (is_gcc && (options->gcc_version < 1 || options->gcc_version > PK_NEWEST_GCC_VERSION))
        return pk_error_of(PK_ERR_USAGE, PK_CODE_GCC_VERSION,
                           PK_SAY_SAMPLE_VERSION
                           ": the version of GCC's format is 1 for GCC 5 to 11, 2 for "
                           "12 to 15, or 3 for 16, not %" PRIu32,
                           options->gcc_version);
    if (options->encoding == PK_SAMPLE_EXTENSIBLE && options->version &&
        (options->version < PK_DEFAULT_SAMPLE_VERSION ||
         options->version > PK_NEWEST_SAMPLE_VERSION))
        return pk_error_of(
            PK_ERR_USAGE, PK_CODE_SAMPLE_VERSION,
            "%s: " PK_SAY_SAMPLE_VERSION ": it is %" PRIu64 "; this profkit writes %d to %d",
            options->path, options->version, PK_DEFAULT_SAMPLE_VERSION, PK_NEWEST_SAMPLE_VERSION);
    return NULL;
}

static bool holds_vtables(const struct pk_sample_write_options *options)
{
    return options->encoding == PK_SAMPLE_TEXT ||
           (options->encoding == PK_SAMPLE_EXTENSIBLE && options->writes_vtables);
}

static void warn_of_losses(const struct pk_sample_order *order,
                           const struct pk_sample_write_options *options,
                           const struct pk_listener *listener)
{
    if (order->has_vtables && !holds_vtables(options))
        pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_FORMAT_LACKS_VTABLES, NULL,
                      "dropped the vtable counts");
    if (order->has_call_targets && options->encoding == PK_SAMPLE_GCC &&
        pk_gcc_format(options->gcc_version)->omits_call_targets)
        pk_notef(listener, PK_NOTE_WARNING,
                 "dropped the call targets, which GCC 11 and older cannot use");
    if (options->encoding == PK_SAMPLE_EXTENSIBLE)
        return;
    if (order->profile->symbols.count)
        pk_notef(listener, PK_NOTE_WARNING,
                 "Profile Symbol list is not empty but the output format is not "
                 "ExtBinary format. The list will be lost in the output. ");
    if (order->nnameless && options->encoding == PK_SAMPLE_BINARY)
        pk_note_about(listener, PK_NOTE_WARNING, PK_CODE_FORMAT_LACKS_MD5S, NULL,
                      "the plain binary format turns MD5s into names that no compiler will match");
}

/* Leaves the order for the caller to free. */
static struct pk_error *write_once(struct pk_sample_order *order, struct pk_sample_profile *profile,
                                   const struct pk_sample_write_options *options,
                                   struct pk_sink *sink, const struct pk_listener *listener)
{
    static pk_sample_writer *const writers[] = {
        [PK_SAMPLE_TEXT] = pk_sample_write_text,
        [PK_SAMPLE_BINARY] = pk_sample_write_binary,
        [PK_SAMPLE_EXTENSIBLE] = pk_sample_write_extensible,
        [PK_SAMPLE_GCC] = pk_sample_write_gcc,
    };
    if (!pk_sample_order_init(order, profile, holds_vtables(options)))
        return pk_error_nomem();
    warn_of_losses(order, options, listener);
    struct pk_error *err = writers[options->encoding](order, options, sink);
    return err || !order->out_of_memory ? err : pk_error_nomem();
}

/*
 * Cold functions are small, so the share of them to keep is the square of the share of bytes. This
 * is LLVM's guess, and so keeps what it keeps. Returns how many that is.
 */
static size_t drop_coldest(const struct pk_sample_order *order, uint64_t nbytes,
                           uint64_t max_nbytes)
{
    size_t count = order->contexts.count;
    double share = (double)max_nbytes / (double)nbytes;
    size_t nkept = (size_t)((double)count * share * share + 0.5); // NOLINT(*-incorrect-roundings)
    nkept -= count && nkept == count;
    for (size_t i = nkept; i < count; i++)
        pk_samples_take(order->contexts.items[order->hottest[i].number]);
    return nkept;
}

/* Writes to memory, and drops contexts, until the result fits. Only the first try warns. */
static struct pk_error *write_within_limit(struct pk_sample_profile *profile,
                                           const struct pk_sample_write_options *options,
                                           struct pk_sink *sink, const struct pk_listener *listener)
{
    struct pk_sink trial = PK_MEMORY_SINK;
    struct pk_error *err = NULL;
    for (bool fits = false; !fits && !err; listener = NULL) {
        struct pk_sample_order order;
        trial.used = 0;
        err = write_once(&order, profile, options, &trial, listener);
        fits = trial.used <= options->max_nbytes;
        if (!err && trial.errnum)
            err = pk_error_nomem();
        if (!err && !fits && !drop_coldest(&order, trial.used, options->max_nbytes))
            err = pk_error_of(PK_ERR_USAGE, PK_CODE_SIZE_LIMIT,
                              PK_SAY_SAMPLE_TOO_LARGE
                              ": to fit %" PRIu64
                              " bytes no function would be left; the last try took %zu bytes",
                              options->max_nbytes, trial.used);
        pk_sample_order_free(&order);
    }
    if (!err)
        pk_put(sink, trial.buffer, trial.used);
    pk_sink_free(&trial);
    return err;
}

struct pk_error *pk_sample_write(struct pk_sample_profile *profile,
                                 const struct pk_sample_write_options *options,
                                 struct pk_sink *sink, const struct pk_listener *listener)
{
    struct pk_error *err = check_options(profile->kind, options);
    if (err)
        return err;
    if (options->nthreads)
        profile->nthreads = options->nthreads;
    bool keeps_statics_apart = options->encoding == PK_SAMPLE_TEXT ||
                               (options->encoding == PK_SAMPLE_GCC && options->gcc_version >= 3);
    if (!keeps_statics_apart && !pk_join_statics(profile))
        return pk_error_nomem();
    if (options->max_nbytes)
        return write_within_limit(profile, options, sink, listener);
    struct pk_sample_order order;
    err = write_once(&order, profile, options, sink, listener);
    pk_sample_order_free(&order);
    return err;
}
