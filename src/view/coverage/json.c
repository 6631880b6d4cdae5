/* json.c - LLVM's JSON export: the files, then the instances of functions, then the totals. */
#include "view/text/json.h"
#include "coverage/count/masks.h"
#include "coverage/mapping/sorting.h"
#include "io/ordered.h"
#include "view/coverage/answers.h"
#include "view/coverage/export.h"
#include "view/coverage/json_values.h"

enum { FUNCTIONS_PER_PIECE = 512 };

struct job {
    const struct pk_coverage *coverage;
    const struct pk_cov_export *export;
    const struct pk_json_schema *schema;
    struct pk_cov_counter *counters;
    PK_VEC(const struct pk_cov_file *) files;
    PK_VEC(const struct pk_cov_function *) functions;
    struct pk_cov_summary *summaries; /* by file */
};

/* A run of an instance's parts, and the numbers that they get. */
struct scope {
    const struct pk_cov_member *member;
    /*
     * NULL for all parts, as they are numbered. Otherwise 0 is the part that has this expansion,
     * and those below it follow in preorder. LLVM repeats the whole function for each expansion,
     * which is quadratic.
     */
    const struct pk_cov_region *site;
};

static uint32_t nparts_in(struct scope scope)
{
    const struct pk_cov_instance *instance = &scope.member->instance;
    return scope.site ? instance->parts[scope.site->expanded_part].nbelow + 2 : instance->nparts;
}

static uint32_t part_numbered(struct scope scope, uint32_t number)
{
    const struct pk_cov_instance *instance = &scope.member->instance;
    if (!scope.site)
        return number;
    uint32_t first = instance->parts[scope.site->expanded_part].rank;
    return number ? instance->preorder[first + number - 1] : scope.site->part;
}

static inline void put_region(struct pk_sink *sink, struct scope scope,
                              const struct pk_cov_region *region)
{
    if (!scope.site) {
        pk_put_json_region(sink, region);
        return;
    }
    const struct pk_cov_part *parts = scope.member->instance.parts;
    uint32_t first = parts[scope.site->expanded_part].rank;
    struct pk_cov_region renumbered = *region;
    renumbered.part = region == scope.site ? 0 : parts[region->part].rank - first + 1;
    renumbered.expanded_part =
        region->kind == PK_COV_EXPANSION ? parts[region->expanded_part].rank - first + 1 : 0;
    pk_put_json_region(sink, &renumbered);
}

static void put_paths(struct pk_sink *sink, struct scope scope)
{
    pk_put_string(sink, "\"filenames\":[");
    for (uint32_t i = 0; i < nparts_in(scope); i++) {
        pk_put_quoted(sink, scope.member->function->files[part_numbered(scope, i)]->path);
        pk_put_byte(sink, ',');
    }
    pk_end_array(sink);
}

static void put_regions(struct pk_sink *sink, struct scope scope)
{
    pk_put_byte(sink, '[');
    for (uint32_t i = scope.site ? 1 : 0; i < nparts_in(scope); i++) {
        const struct pk_cov_part *part = &scope.member->instance.parts[part_numbered(scope, i)];
        for (uint32_t j = 0; j < part->nregions; j++)
            put_region(sink, scope, &part->regions[j]);
    }
    pk_end_array(sink);
}

static void put_branches(struct pk_sink *sink, struct scope scope,
                         const struct pk_cov_region *branches, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!pk_branch_is_folded(&branches[i]))
            put_region(sink, scope, &branches[i]);
}

/* The innermost come first. PK_MAX_EXPANSION_DEPTH bounds the recursion. */
static void put_branches_below(struct pk_sink *sink, struct scope scope, uint32_t index)
{
    const struct pk_cov_part *part = &scope.member->instance.parts[index];
    for (uint32_t i = 0; part->nbelow && i < part->nregions; i++)
        if (part->regions[i].kind == PK_COV_EXPANSION)
            put_branches_below(sink, scope, part->regions[i].expanded_part);
    put_branches(sink, scope, part->branches, part->nbranches);
}

static void put_expansion(const struct job *job, struct pk_sink *sink,
                          const struct pk_cov_expansion *expansion)
{
    bool is_union = job->coverage->options.rule == PK_RULE_UNION;
    const struct scope scope = {.member = expansion->member,
                                .site = is_union ? expansion->site : NULL};
    pk_put_byte(sink, '{');
    if (job->schema->has_branches) {
        pk_put_string(sink, "\"branches\":[");
        put_branches_below(sink, scope, expansion->site->expanded_part);
        pk_end_array(sink);
        pk_put_byte(sink, ',');
    }
    put_paths(sink, scope);
    pk_put_string(sink, ",\"source_region\":");
    put_region(sink, scope, expansion->site);
    pk_put_string(sink, "\"target_regions\":");
    put_regions(sink, scope);
    pk_put_byte(sink, '}');
}

static void put_decisions(const struct job *job, struct pk_sink *sink,
                          const struct pk_cov_decision *decisions, size_t count)
{
    if (!job->schema->has_mcdc)
        return;
    pk_put_string(sink, ",\"mcdc_records\":[");
    pk_put_json_decisions(sink, decisions, count, job->schema);
    pk_end_array(sink);
}

static void put_before_path(const struct job *job, struct pk_piece *piece,
                            const struct pk_cov_listing *listing)
{
    struct pk_sink *sink = &piece->sink;
    if (job->schema->has_branches) {
        pk_put_string(sink, "\"branches\":[");
        for (size_t i = 0; i < listing->nbranches; i++)
            pk_put_json_region(sink, &listing->branches[i]);
        pk_end_array(sink);
        pk_put_byte(sink, ',');
    }
    if (job->export->skips_expansions)
        return;
    pk_put_string(sink, "\"expansions\":[");
    for (size_t i = 0; i < listing->nexpansions; i++) {
        pk_put_string(sink, i ? "," : "");
        put_expansion(job, sink, &listing->expansions[i]);
        pk_piece_spill(piece);
    }
    pk_put_string(sink, "],");
}

static struct pk_error *put_file(void *context, struct pk_piece *piece)
{
    const struct job *job = context;
    struct pk_cov_counter *counter = &job->counters[piece->thread];
    struct pk_sink *sink = &piece->sink;
    bool lists = !job->export->is_summary;
    const struct pk_counted_file file =
        pk_cov_count_file(counter, job->files.items[piece->index],
                          PK_NEED_SUMMARY | PK_NEED_REGION_TALLY | (lists ? PK_NEED_LISTING : 0));
    pk_put_string(sink, piece->index ? ",{" : "{");
    if (lists)
        put_before_path(job, piece, &file.listing);
    pk_put_string(sink, "\"filename\":");
    pk_put_quoted(sink, file.listing.file->path);
    if (lists) {
        put_decisions(job, sink, file.listing.decisions, file.listing.ndecisions);
        pk_put_string(sink, ",\"segments\":[");
        pk_put_json_segments(sink, file.listing.segments, job->schema);
        pk_end_array(sink);
    }
    pk_put_string(sink, ",\"summary\":");
    pk_put_json_summary(sink, &file.summary, job->schema);
    pk_put_byte(sink, '}');
    job->summaries[piece->index] = file.summary;
    return pk_cov_counter_error(counter);
}

static void put_function(const struct job *job, struct pk_sink *sink,
                         const struct pk_cov_member *member)
{
    const struct pk_cov_instance *instance = &member->instance;
    const struct scope scope = {.member = member};
    pk_put_byte(sink, '{');
    if (job->schema->has_branches) {
        pk_put_string(sink, "\"branches\":[");
        for (uint32_t i = 0; i < instance->nparts; i++)
            put_branches(sink, scope, instance->parts[i].branches, instance->parts[i].nbranches);
        pk_end_array(sink);
        pk_put_byte(sink, ',');
    }
    pk_put_string(sink, "\"count\":");
    pk_put_decimal(sink, PK_MIN(instance->count, (uint64_t)INT64_MAX));
    pk_put_byte(sink, ',');
    put_paths(sink, scope);
    put_decisions(job, sink, instance->decisions, instance->ndecisions);
    pk_put_string(sink, ",\"name\":");
    pk_put_quoted(sink, pk_name_text(member->function->name));
    pk_put_string(sink, ",\"regions\":");
    put_regions(sink, scope);
    pk_put_byte(sink, '}');
}

static struct pk_error *put_functions(void *context, struct pk_piece *piece)
{
    const struct job *job = context;
    struct pk_cov_counter *counter = &job->counters[piece->thread];
    size_t end = PK_MIN((piece->index + 1) * FUNCTIONS_PER_PIECE, job->functions.count);
    for (size_t i = piece->index * FUNCTIONS_PER_PIECE; i < end; i++) {
        struct pk_cov_member member;
        pk_cov_prefetch(job->functions.items[PK_MIN(i + 4, end - 1)],
                        job->functions.items[PK_MIN(i + 2, end - 1)]);
        pk_prefetch(job->functions.items[PK_MIN(i + 2, end - 1)]->name, 6 * PK_CACHE_LINE_NBYTES);
        if (!pk_cov_count_function(counter, job->functions.items[i], &member))
            break;
        pk_put_string(&piece->sink, i ? "," : "");
        put_function(job, &piece->sink, &member);
    }
    return pk_cov_counter_error(counter);
}

static bool file_is_before(const void *a, const void *b)
{
    return (*(const struct pk_cov_file *const *)a)->rank <
           (*(const struct pk_cov_file *const *)b)->rank;
}

static bool list_contents(struct job *job)
{
    const struct pk_coverage *coverage = job->coverage;
    for (size_t i = 0; pk_export_has_functions(job->export) && i < coverage->functions.count; i++) {
        const struct pk_cov_function *function = &coverage->functions.items[i];
        bool is_listed =
            coverage->options.rule == PK_RULE_LLVM ||
            (pk_cov_home(function)->is_reported && pk_cov_counts_function(coverage, function));
        if (is_listed && !PK_VEC_PUSH(&job->functions, function))
            return false;
    }
    return PK_VEC_APPEND(&job->files, (const void *)coverage->reported.items,
                         coverage->reported.count) &&
           pk_sort_stably((void *)job->files.items, job->files.count, sizeof *job->files.items,
                          file_is_before);
}

static void put_ending(const struct job *job, struct pk_sink *sink)
{
    struct pk_cov_summary total = {0};
    for (size_t i = 0; i < job->files.count; i++)
        pk_cov_summary_add(&total, &job->summaries[i]);
    pk_put_string(sink, "],\"totals\":");
    pk_put_json_summary(sink, &total, job->schema);
    pk_putf(sink, "}],\"type\":\"llvm.coverage.json.export\",\"version\":\"%s\"}",
            job->schema->version);
}

static struct pk_error *put_document(struct job *job, struct pk_sink *sink)
{
    unsigned nthreads = job->coverage->options.nthreads;
    pk_put_byte(sink, '{');
    if (job->export->changes)
        pk_put_changes_as_json(sink, job->export->changes);
    pk_put_string(sink, "\"data\":[{\"files\":[");
    struct pk_error *err = pk_write_in_order(sink, nthreads, job->files.count, put_file, job);
    if (!err && pk_export_has_functions(job->export)) {
        size_t npieces = (job->functions.count + FUNCTIONS_PER_PIECE - 1) / FUNCTIONS_PER_PIECE;
        pk_put_string(sink, "],\"functions\":[");
        err = pk_write_in_order(sink, nthreads, npieces, put_functions, job);
    }
    if (!err)
        put_ending(job, sink);
    return err;
}

struct pk_error *pk_put_coverage_json(struct pk_sink *sink, const struct pk_coverage *coverage,
                                      const struct pk_cov_export *export)
{
    struct job job = {.coverage = coverage,
                      .export = export,
                      .schema = pk_json_schema_of(export->release),
                      .counters = pk_cov_counters_new(coverage),
                      .summaries = calloc(coverage->reported.count + 1, sizeof *job.summaries)};
    struct pk_error *err = job.counters && job.summaries && list_contents(&job)
                               ? put_document(&job, sink)
                               : pk_error_nomem();
    pk_cov_counters_free(job.counters);
    free((void *)job.files.items);
    free((void *)job.functions.items);
    free(job.summaries);
    return err;
}
