#include "view/hot/heading.h"

#include "analysis/compare/sample_overlap.h"

const char *pk_unit_of(const struct pk_outline *outline)
{
    return outline->kind == PK_KIND_HEAP     ? "bytes"
           : outline->kind == PK_KIND_SAMPLE ? "weight"
                                             : "counts";
}

struct pk_figure pk_as_amount(const struct pk_outline *outline, uint64_t count)
{
    return outline->kind == PK_KIND_HEAP ? pk_as_bytes(count) : pk_with_commas(count);
}

static struct pk_traits traits_of(const struct pk_outline *outline)
{
    const struct pk_profile *profile = outline->profile;
    return outline->kind == PK_KIND_HEAP ? (struct pk_traits){0}
           : profile->samples            ? pk_traits_of_samples(profile->samples)
                                         : pk_traits_of_instr(profile->instr);
}

static void put_number_of(struct pk_sink *sink, uint64_t count, const char *noun)
{
    pk_putf(sink, "%s %s%s", pk_with_commas(count).text, noun, count == 1 ? "" : "s");
}

static void describe(struct pk_sink *sink, const struct pk_outline *outline, pk_advice *advice)
{
    struct pk_traits traits = traits_of(outline);
    pk_put_string(sink, outline->kind == PK_KIND_HEAP     ? "Heap profile (MemProf)"
                        : outline->kind == PK_KIND_SAMPLE ? "Sample profile"
                                                          : "Instrumentation profile");
    for (size_t i = 0; i < traits.count; i++)
        pk_putf(sink, "%s%s%s", i ? ", " : " (", traits.words[i], i + 1 < traits.count ? "" : ")");
    if (outline->profile->ninputs > 1)
        pk_putf(sink, ", the sum of %s files", pk_with_commas(outline->profile->ninputs).text);
    pk_put_byte(sink, '.');
    if (outline->kind != PK_KIND_INSTR)
        return;
    if (outline->options.context_sensitive)
        pk_put_string(sink, " These are its records from after inlining.");
    else if (outline->profile->instr->origin.flags & PK_FLAG_CONTEXT_SENSITIVE)
        pk_putf(sink, " These are its records from before inlining%s.",
                pk_advice_for(advice, PK_CODE_HAS_CS_RECORDS_TOO));
    if (outline->profile->heap)
        pk_putf(sink, " It has MemProf data too%s.", pk_advice_for(advice, PK_CODE_HAS_HEAP_TOO));
}

static const char *meaning_of(const struct pk_outline *outline)
{
    if (outline->kind == PK_KIND_HEAP)
        return "Bytes are all that was ever allocated, not what was live at once.";
    if (outline->kind == PK_KIND_SAMPLE)
        return "Weight estimates how much code ran, and is not a number of perf's samples.";
    unsigned flags = outline->profile->instr->origin.flags;
    if (flags & PK_FLAG_SINGLE_BYTE)
        return "A count is how many of a function's blocks were reached, summed over the runs.";
    if (flags & PK_FLAG_ENTRY_ONLY)
        return "A count is how often a function was entered.";
    return "A count is the sum of a function's counters: how often its blocks ran, not their time.";
}

static void explain(struct pk_sink *sink, const struct pk_outline *outline)
{
    pk_put_string(sink, meaning_of(outline));
    if (!outline->has_tree)
        return;
    bool has_calls = !outline->profile->samples || outline->profile->samples->kind.has_contexts;
    pk_putf(sink, " Self is a function's own; inclusive adds what %s.",
            has_calls ? "it called" : "was inlined into it");
}

static void tell_of_heap(struct pk_sink *sink, const struct pk_outline *outline)
{
    struct pk_cost total = pk_outline_total(outline);
    pk_putf(sink, "%s in ", pk_as_bytes(total.count).text);
    put_number_of(sink, total.nallocations, "allocation");
    pk_put_string(sink, ", through ");
    put_number_of(sink, outline->reach.nfunctions_run, "function");
    pk_put_string(sink, " along ");
    put_number_of(sink, outline->reach.ncontexts, "stack");
    pk_put_byte(sink, '.');
}

static void put_part(struct pk_sink *sink, uint64_t part, uint64_t whole, const char *noun)
{
    pk_putf(sink, "%s of ", pk_with_commas(part).text);
    put_number_of(sink, whole, noun);
    pk_putf(sink, " (%.1f%%)", pk_share(part, whole) * 100);
}

static void tell_of_code(struct pk_sink *sink, const struct pk_outline *outline)
{
    const struct pk_reach *reach = &outline->reach;
    bool is_sampled = outline->kind == PK_KIND_SAMPLE;
    uint64_t total = pk_outline_total(outline).count;
    if (is_sampled)
        pk_putf(sink, "A weight of %s", pk_with_commas(total).text);
    else
        put_number_of(sink, total, "count");
    pk_put_string(sink, " in ");
    if (reach->nfunctions)
        put_part(sink, reach->nfunctions_run, reach->nfunctions, "function");
    else
        put_number_of(sink, reach->nfunctions_run, "function");
    if (!is_sampled) {
        pk_put_string(sink, " and ");
        put_part(sink, reach->nblocks_run, reach->nblocks, "counter");
    } else if (outline->profile->samples->kind.has_contexts) {
        pk_put_string(sink, " and ");
        put_number_of(sink, reach->ncontexts, "context");
    }
    pk_put_string(sink, pk_lacks_idle(outline) ? "; the file does not list those that never ran."
                        : reach->nfunctions == reach->nfunctions_run && !is_sampled
                            ? "; a sparse file leaves out those that never ran."
                            : ".");
}

static void tell_reach(struct pk_sink *sink, const struct pk_outline *outline)
{
    const struct pk_reach *reach = &outline->reach;
    uint64_t total = pk_outline_total(outline).count;
    if (!total && reach->nfunctions > reach->nmarked) {
        pk_put_string(sink, "The profile is empty: nothing ran in its ");
        put_number_of(sink, reach->nfunctions, "function");
        pk_put_byte(sink, '.');
    } else if (!total) {
        pk_putf(sink, "The profile is empty: it has no %s.",
                outline->kind == PK_KIND_HEAP     ? "allocations"
                : outline->kind == PK_KIND_SAMPLE ? "samples"
                                                  : "counts");
    } else {
        (outline->kind == PK_KIND_HEAP ? tell_of_heap : tell_of_code)(sink, outline);
    }
    if (reach->nmarked)
        pk_putf(sink, " Marked hot or warm, without counts: %s.",
                pk_with_commas(reach->nmarked).text);
    if (total == UINT64_MAX)
        pk_put_string(sink, " Sums are held at the largest count, so shares are too high.");
}

/* Passes a failure on, and empties the sink for the next sentence. */
static struct pk_text take_text(struct pk_sink *text, struct pk_sink *sink)
{
    struct pk_text taken = {(const char *)text->buffer, text->used};
    sink->errnum = sink->errnum ? sink->errnum : text->errnum;
    text->used = 0;
    return taken;
}

bool pk_put_heading(const struct pk_terminal *terminal, const struct pk_outline *outline,
                    const char *title)
{
    bool has_counts = pk_outline_total(outline).count > 0;
    struct pk_sink text = PK_MEMORY_SINK;
    pk_set_style(terminal, PK_BOLD);
    pk_put_fitted(terminal, pk_text_of(title), terminal->width);
    pk_set_style(terminal, PK_PLAIN);
    pk_put_byte(terminal->sink, '\n');
    if (has_counts)
        describe(&text, outline, terminal->advice);
    pk_put_wrapped(terminal, take_text(&text, terminal->sink));
    tell_reach(&text, outline);
    pk_put_wrapped(terminal, take_text(&text, terminal->sink));
    if (has_counts)
        explain(&text, outline);
    pk_put_wrapped(terminal, take_text(&text, terminal->sink));
    pk_sink_free(&text);
    return has_counts;
}

void pk_json_heading(struct pk_json *json, const char *key, const struct pk_outline *outline,
                     const char *title)
{
    const struct pk_reach *reach = &outline->reach;
    struct pk_sink text = PK_MEMORY_SINK;
    pk_json_open(json, key, '{');
    pk_json_word(json, "title", title);
    describe(&text, outline, NULL);
    pk_json_string(json, "description", take_text(&text, json->sink));
    tell_reach(&text, outline);
    pk_json_string(json, "reach", take_text(&text, json->sink));
    explain(&text, outline);
    pk_json_string(json, "meaning", take_text(&text, json->sink));
    pk_sink_free(&text);
    pk_json_traits(json, traits_of(outline));
    pk_json_word(json, "unit", pk_unit_of(outline));
    pk_json_count(json, "total", pk_outline_total(outline).count);
    pk_json_flag(json, "has_tree", outline->has_tree);
    pk_json_number(json, "functions_run", reach->nfunctions_run);
    if (reach->nfunctions)
        pk_json_number(json, "functions", reach->nfunctions);
    if (outline->kind == PK_KIND_INSTR) {
        pk_json_number(json, "counters_run", reach->nblocks_run);
        pk_json_number(json, "counters", reach->nblocks);
    } else {
        pk_json_number(json, "contexts", reach->ncontexts);
    }
    if (outline->kind == PK_KIND_HEAP)
        pk_json_count(json, "allocations", pk_outline_total(outline).nallocations);
    pk_json_close(json, '}');
}
