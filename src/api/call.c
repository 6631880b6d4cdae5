#include "api/call.h"

#include <float.h>

#include <stdio.h>

#include "io/sink.h"
#include "os/threads.h"

/* How every options struct begins. */
struct head {
    size_t size;
    uint64_t flags;
    pk_note_callback *note;
    void *note_context;
};

enum { LARGEST_PLAUSIBLE_NBYTES = 4096 };

struct call {
    pk_call_work *work;
    void *job;
    struct head head;
    struct pk_sink notes; /* each ends in a NUL */
    struct pk_error *err;
};

const char *pk_version(void)
{
    return PK_VERSION;
}

enum pk_error_kind pk_error_kind_of(const struct pk_error *err)
{
    return err->kind;
}

const char *pk_error_message(const struct pk_error *err)
{
    return err->message;
}

struct pk_error *pk_take_sized(void *ours, size_t nbytes, const void *theirs)
{
    size_t size;
    memcpy(&size, theirs, sizeof size);
    if (size < sizeof(struct head) || size > LARGEST_PLAUSIBLE_NBYTES || size % sizeof size)
        return pk_errorf(PK_ERR_USAGE, "a struct's size is %zu; set it to the struct's sizeof",
                         size);
    for (size_t i = nbytes; i < size; i++)
        if (((const uint8_t *)theirs)[i])
            return pk_errorf(PK_ERR_UNSUPPORTED,
                             "the option at offset %zu is newer than profkit " PK_VERSION, i);
    memset(ours, 0, nbytes);
    memcpy(ours, theirs, PK_MIN(size, nbytes));
    return NULL;
}

static void keep_note(void *context, const struct pk_note *note)
{
    pk_put(context, note->message, strlen(note->message) + 1);
}

static void give_notes(void *context)
{
    const struct call *call = context;
    const struct head *head = &call->head;
    const char *text = (const char *)call->notes.buffer;
    for (size_t at = 0; at < call->notes.used; at += strlen(text + at) + 1)
        head->note(head->note_context, text + at);
    if (call->notes.errnum)
        head->note(head->note_context, "out of memory; further notes are lost");
}

static void run(void *context)
{
    struct call *call = context;
    const struct pk_listener listener = {.note = call->head.note ? keep_note : NULL,
                                         .context = &call->notes};
    call->err = call->work(call->job, &listener);
}

struct pk_error *pk_call(pk_call_work *work, void *job, void *ours, size_t nbytes,
                         const void *theirs, uint64_t last_flag)
{
    struct pk_error *err = theirs ? pk_take_sized(ours, nbytes, theirs) : NULL;
    if (err)
        return err;
    struct head head;
    memcpy(&head, ours, sizeof head);
    uint64_t unknown = head.flags & ~(last_flag ? 2 * last_flag - 1 : 0);
    if (unknown)
        return pk_errorf(PK_ERR_UNSUPPORTED,
                         "the flags %#" PRIx64 " are newer than profkit " PK_VERSION, unknown);

    struct call call = {.work = work, .job = job, .head = head, .notes = PK_MEMORY_SINK};
    if (pk_run_shielded(run, give_notes, &call) != 0)
        call.err = pk_errorf(PK_ERR_NOMEM, "the system refused a thread");
    pk_sink_free(&call.notes);
    return call.err;
}

struct pk_error *pk_take_weight(double weight, struct pk_ratio *ratio)
{
    if (weight > 0 && weight < 0x1p64) {
        int ndecimals = DBL_DIG;
        for (uint64_t whole = (uint64_t)weight; whole && ndecimals; whole /= 10)
            ndecimals--;
        char digits[64];
        (void)snprintf(digits, sizeof digits, "%.*f", ndecimals, weight);
        if (pk_parse_ratio(pk_text_of(digits), ratio))
            return NULL;
    }
    return pk_errorf(PK_ERR_USAGE, "a weight or a scale must be from 1e-15 to 1e19, not %g",
                     weight);
}

const char **pk_take_paths(const char *const *paths, size_t count, struct pk_arena *arena)
{
    const char **taken = pk_arena_array(arena, count, sizeof *taken);
    for (size_t i = 0; taken && i < count; i++)
        taken[i] = pk_take_path(paths[i]);
    return taken;
}

struct pk_error *pk_check_release(uint32_t release)
{
    if (!release || pk_release(release))
        return NULL;
    return pk_errorf(PK_ERR_UNSUPPORTED, "llvm_release is %" PRIu32 "; this profkit knows %d to %d",
                     release, PK_OLDEST_RELEASE, PK_NEWEST_RELEASE);
}
