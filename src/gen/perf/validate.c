#include "gen/perf/validate.h"

#include "gen/perf/data.h"
#include "gen/warnings.h"

static struct pk_error *explain(const struct pk_recording *recording,
                                const struct pk_binary_mappings *mappings)
{
    struct pk_sink why = PK_MEMORY_SINK;
    enum pk_message_code code = pk_explain_unmapped(mappings, &why);
    struct pk_error *err =
        why.errnum ? pk_error_nomem()
                   : pk_error_of(PK_ERR_CONFLICT, code, "%s %s: %.*s",
                                 recording->request.is_for_kernel
                                     ? "Kernel is requested, but no kernel is found in mmap events."
                                     : "No relevant mmap event is found in perf data.",
                                 recording->request.path, (int)why.used, (const char *)why.buffer);
    pk_sink_free(&why);
    return err;
}

/*
 * A build id or a mapping that came too late is a fault by now, since the recording could not be
 * read again.
 */
static struct pk_error *check_order(const struct pk_recording *recording,
                                    const struct pk_binary_mappings *mappings)
{
    if (mappings->mismatched && mappings->mismatched == mappings->namesake)
        return explain(recording, mappings);
    if (!mappings->mismatched && !recording->has_late_mapping)
        return NULL;
    return pk_errorf(PK_ERR_UNSUPPORTED,
                     "%s: %s%s came after the samples that need it, and a pipe cannot be read "
                     "again; give every recording as a file",
                     recording->request.path, mappings->mismatched ? "the build id of " : "",
                     mappings->mismatched ? mappings->mismatched : "a mapping");
}

static struct pk_error *check_samples(const struct pk_recording *recording,
                                      const struct pk_binary_mappings *mappings,
                                      struct pk_recording_totals totals)
{
    const char *path = recording->request.path;
    const char *binary = mappings->binary->options.path;
    /* The kernel rewrites its own instructions. */
    bool is_in_doubt = !mappings->has_our_build_id && !recording->request.is_for_kernel;
    if (is_in_doubt && totals.nmid_instruction >= PK_MIN_EVIDENCE &&
        totals.nmid_instruction > totals.nused / 3)
        return pk_errorf(PK_ERR_CONFLICT,
                         "%s: %" PRIu64
                         " samples fall in the middle of an instruction of %s, so it cannot be "
                         "the build that ran; give that one, or record again",
                         path, totals.nmid_instruction, binary);
    if (recording->script && recording->content == PK_CONTENT_STACKS &&
        !recording->request.ignores_stacks && totals.nused >= PK_MIN_EVIDENCE &&
        totals.nleaves_outside == totals.nread)
        return pk_error_of(PK_ERR_CONFLICT, PK_CODE_NEEDS_NO_STACKS,
                           "%s: no call stack starts in %s; perf 6.1 prints them as offsets in the "
                           "file, so give perf.data itself",
                           path, binary);
    if (!recording->data)
        return NULL;
    const struct pk_perf_data *data = recording->data;
    if (!totals.nread && data->has_trace)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "%s: it has a hardware trace and no samples; make those with perf inject "
                         "--itrace=i100usl --strip",
                         path);
    if (totals.nused && pk_counts_only_incidental(&data->events))
        return pk_errorf(
            PK_ERR_UNSUPPORTED,
            "%s: its samples are of faults, misses or tracepoints, which do not say how "
            "often code runs; record cycles or cpu-clock, or add -b",
            path);
    if (totals.nused && is_in_doubt && mappings->binary->object.build_id.length &&
        (data->is_for_pipes || data->is_compressed))
        pk_note_about(recording->request.listener, PK_NOTE_WARNING, PK_NO_CODE, path,
                      "it has no build id for %s, so make sure that this is the build that ran; "
                      "perf record --buildid-mmap lets gen check that",
                      binary);
    return NULL;
}

struct pk_error *pk_validate_recording(const struct pk_recording *recording,
                                       const struct pk_binary_mappings *mappings,
                                       struct pk_recording_totals totals, bool *is_absent)
{
    const struct pk_binary *binary = mappings->binary;
    *is_absent = false;
    struct pk_error *err = check_order(recording, mappings);
    if (err)
        return err;
    if (mappings->rebuilt)
        return pk_errorf(PK_ERR_CONFLICT,
                         "%s: two builds of %s ran, and its mappings do not say which is which; "
                         "record with --buildid-mmap",
                         recording->request.path, mappings->rebuilt);
    /* A piece of a recording may rely on the mappings of the one before. */
    bool is_continued = mappings->samples_name_processes && totals.nused;
    if (!mappings->nmapped && mappings->codeless_place.path && !is_continued)
        return pk_errorf(PK_ERR_CONFLICT,
                         "%s: File offset not found: the recording has code at offset 0x%" PRIx64
                         " of %s, which has none there; is it another build? (%s %" PRIu64 ")",
                         recording->request.path, mappings->codeless_offset, binary->options.path,
                         mappings->codeless_place.unit, mappings->codeless_place.position);
    if (!mappings->nmapped && mappings->namesake)
        return explain(recording, mappings);
    if ((err = check_samples(recording, mappings, totals)))
        return err;

    /* Text need not have mappings if the binary ran at its own addresses. */
    bool is_mapped = mappings->nmapped && (totals.nused || !mappings->is_in_another_process);
    if (!is_mapped && (!totals.nused || binary->options.is_kernel)) {
        *is_absent = !totals.nused;
        return explain(recording, mappings);
    }
    if (totals.guessed_placement)
        pk_notef(recording->request.listener, PK_NOTE_WARNING,
                 "No relevant mmap event is matched for %s, will use preferred address "
                 "(0x%" PRIx64 ") as the base loading address!",
                 pk_base_name(binary->options.path), binary->text_address);
    return NULL;
}
