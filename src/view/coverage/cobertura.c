/*
 * cobertura.c - Cobertura's XML, by version 04 of its DTD: a folder is a package, a file a class.
 */
#include "coverage/count/overview.h"
#include "io/ordered.h"
#include "view/coverage/export.h"
#include "view/coverage/markup.h"

struct writer {
    struct pk_sink visible; /* scratch space */
    struct pk_demangler demangler;
};

struct job {
    const struct pk_cov_style *style;
    struct pk_cov_table *table; /* by folder */
    struct pk_cov_counter *counters;
    struct writer *writers;
};

/* XML has no way to hold a control character, or a byte that is not UTF-8. */
static void put_text(struct pk_sink *sink, struct writer *writer, struct pk_text text)
{
    writer->visible.used = 0;
    pk_put_visibly(&writer->visible, text);
    if (writer->visible.used)
        pk_put_escaped(
            sink, (struct pk_text){(const char *)writer->visible.buffer, writer->visible.used});
    sink->errnum = sink->errnum ? sink->errnum : writer->visible.errnum;
}

static double rate_of(struct pk_cov_tally tally)
{
    return tally.total ? (double)tally.covered / (double)tally.total : 1;
}

static void put_rates(struct pk_sink *sink, const struct pk_cov_summary *summary)
{
    pk_putf(sink, " line-rate=\"%.6g\" branch-rate=\"%.6g\" complexity=\"0\">\n",
            rate_of(summary->of[PK_LINES]), rate_of(summary->of[PK_BRANCHES]));
}

/* The runs and branches of a file, from some line on. */
struct place {
    const struct pk_counted_file *file;
    size_t run, branch;
};

static void skip_to(struct place *place, uint32_t line)
{
    const struct pk_counted_file *file = place->file;
    while (place->run < file->nruns &&
           (uint64_t)file->runs[place->run].first + file->runs[place->run].nlines <= line)
        place->run++;
    while (place->branch < file->listing.nbranches &&
           pk_line_at(file->listing.branches[place->branch].start) < line)
        place->branch++;
}

static struct pk_cov_tally take_sides(struct place *place, uint32_t line)
{
    const struct pk_cov_listing *listing = &place->file->listing;
    struct pk_cov_tally tally = {0};
    for (skip_to(place, line); place->branch < listing->nbranches; place->branch++) {
        const struct pk_cov_region *branch = &listing->branches[place->branch];
        if (pk_line_at(branch->start) != line)
            break;
        for (size_t side = 0; side < PK_NSIDES; side++)
            pk_tally_count(&tally, !branch->is_folded[side], branch->counts[side] > 0);
    }
    return tally;
}

/* Readers take a count for a signed number of 64 bits. */
static void put_line(struct pk_sink *sink, uint64_t line, uint64_t count, struct pk_cov_tally sides)
{
    pk_put_string(sink, "<line number=\"");
    pk_put_decimal(sink, line);
    pk_put_string(sink, "\" hits=\"");
    pk_put_decimal(sink, PK_MIN(count, (uint64_t)INT64_MAX));
    if (sides.total)
        pk_putf(sink,
                "\" branch=\"true\" condition-coverage=\"%" PRIu64 "%% (%" PRIu64 "/%" PRIu64
                ")\"/>\n",
                100 * sides.covered / sides.total, sides.covered, sides.total);
    else
        pk_put_string(sink, "\" branch=\"false\"/>\n");
}

/* Tallies the lines from the place to the last, and writes them unless sink is NULL. */
static struct pk_cov_summary walk_lines(struct pk_sink *sink, struct place place,
                                        struct pk_line_range lines)
{
    struct pk_cov_summary summary = {0};
    for (size_t i = place.run; i < place.file->nruns && place.file->runs[i].first <= lines.last;
         i++) {
        const struct pk_cov_run *run = &place.file->runs[i];
        uint64_t end = PK_MIN((uint64_t)run->first + run->nlines, (uint64_t)lines.last + 1);
        for (uint64_t line = PK_MAX(run->first, lines.first); line < end; line++) {
            struct pk_cov_summary own = {.of[PK_BRANCHES] = take_sides(&place, (uint32_t)line)};
            pk_tally_count(&own.of[PK_LINES], 1, run->count > 0);
            pk_cov_summary_add(&summary, &own);
            if (sink)
                put_line(sink, line, run->count, own.of[PK_BRANCHES]);
        }
    }
    return summary;
}

/* Jenkins refuses two methods with one name and signature, so the signature is the place. */
static void put_methods(const struct job *job, struct pk_piece *piece,
                        const struct pk_counted_file *file)
{
    struct pk_sink *sink = &piece->sink;
    struct writer *writer = &job->writers[piece->thread];
    struct place place = {.file = file};
    for (size_t i = 0; i < file->ngroups; i++) {
        const struct pk_cov_function *function = pk_cov_representative(&file->groups[i]);
        const struct pk_line_range lines = {pk_line_at(function->start), function->last_line};
        if (!file->groups[i].is_counted)
            continue;
        skip_to(&place, lines.first);
        const struct pk_cov_summary summary = walk_lines(NULL, place, lines);
        pk_put_string(sink, "<method name=\"");
        put_text(sink, writer, pk_shown_name(job->style, &writer->demangler, function));
        pk_putf(sink, "\" signature=\"(%" PRIu32 ":%" PRIu32 ")\"", lines.first,
                pk_column_at(function->start));
        put_rates(sink, &summary);
        pk_put_string(sink, "<lines>\n");
        walk_lines(sink, place, lines);
        pk_put_string(sink, "</lines></method>\n");
        pk_piece_spill(piece);
    }
}

static struct pk_text folder_of(struct pk_text path)
{
    while (path.length && path.data[--path.length] != '/')
        continue;
    return path;
}

static int compare_folders(const struct pk_cov_row *first, const struct pk_cov_row *second)
{
    struct pk_text a = folder_of(first->path);
    struct pk_text b = folder_of(second->path);
    int order = memcmp(a.data, b.data, PK_MIN(a.length, b.length));
    return order ? order : PK_COMPARE(a.length, b.length);
}

static int compare_rows(const void *first, const void *second)
{
    const struct pk_cov_row *a = first;
    const struct pk_cov_row *b = second;
    int order = compare_folders(a, b);
    return order ? order : PK_COMPARE(a->index, b->index);
}

static void start_package(const struct job *job, struct pk_piece *piece)
{
    const struct pk_cov_row *first = &job->table->rows[piece->index];
    const struct pk_cov_row *end = job->table->rows + job->table->nrows;
    struct pk_cov_summary total = {0};
    for (const struct pk_cov_row *row = first; row < end && !compare_folders(first, row); row++)
        pk_cov_summary_add(&total, &row->summary);
    const struct pk_text folder = folder_of(pk_shown_path(job->style, first->path));
    pk_put_string(&piece->sink, piece->index ? "</classes></package>\n" : "");
    pk_put_string(&piece->sink, "<package name=\"");
    put_text(&piece->sink, &job->writers[piece->thread], folder.length ? folder : pk_text_of("."));
    pk_put_byte(&piece->sink, '"');
    put_rates(&piece->sink, &total);
    pk_put_string(&piece->sink, "<classes>\n");
}

static struct pk_error *put_class(void *context, struct pk_piece *piece)
{
    const struct job *job = context;
    const struct pk_cov_row *row = &job->table->rows[piece->index];
    struct pk_cov_counter *counter = &job->counters[piece->thread];
    struct pk_sink *sink = &piece->sink;
    if (!piece->index || compare_folders(row - 1, row))
        start_package(job, piece);
    const struct pk_counted_file file = pk_cov_count_file(counter, row->file, PK_NEED_LISTING);
    for (size_t i = 0; i < 2; i++) {
        pk_put_string(sink, i ? " filename=\"" : "<class name=\"");
        put_text(sink, &job->writers[piece->thread], pk_shown_path(job->style, row->path));
        pk_put_byte(sink, '"');
    }
    put_rates(sink, &row->summary);
    pk_put_string(sink, "<methods>\n");
    if (job->style->has_column[PK_FUNCTIONS])
        put_methods(job, piece, &file);
    pk_put_string(sink, "</methods>\n<lines>\n");
    walk_lines(sink, (struct place){.file = &file}, (struct pk_line_range){0, UINT32_MAX});
    pk_put_string(sink, "</lines></class>\n");
    return pk_cov_counter_error(counter);
}

static void put_head(struct pk_sink *sink, const struct job *job, int64_t seconds)
{
    const struct pk_cov_tally *of = job->table->total.of;
    pk_putf(sink,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<coverage lines-covered=\"%" PRIu64
            "\" lines-valid=\"%" PRIu64 "\" branches-covered=\"%" PRIu64
            "\" branches-valid=\"%" PRIu64 "\" version=\"profkit\" timestamp=\"%" PRId64 "\"",
            of[PK_LINES].covered, of[PK_LINES].total, of[PK_BRANCHES].covered,
            of[PK_BRANCHES].total, seconds);
    put_rates(sink, &job->table->total);
    pk_put_string(sink, "<sources><source>");
    put_text(sink, job->writers, pk_text_of(job->style->root));
    pk_put_string(sink, "</source></sources>\n<packages>\n");
}

struct pk_error *pk_put_cobertura(struct pk_sink *sink, const struct pk_coverage *coverage,
                                  const struct pk_cov_style *style, int64_t seconds)
{
    unsigned nthreads = coverage->options.nthreads;
    struct pk_cov_overview overview;
    struct pk_error *err = pk_cov_overview_init(&overview, coverage, false);
    struct job job = {.style = style,
                      .table = &overview.table,
                      .counters = pk_cov_counters_new(coverage),
                      .writers = calloc(nthreads, sizeof *job.writers)};
    for (unsigned i = 0; job.writers && i < nthreads; i++)
        job.writers[i].visible = PK_MEMORY_SINK;
    if (!err && job.counters && job.writers) {
        qsort(job.table->rows, job.table->nrows, sizeof *job.table->rows, compare_rows);
        put_head(sink, &job, seconds);
        err = pk_write_in_order(sink, nthreads, job.table->nrows, put_class, &job);
        pk_put_string(sink, job.table->nrows ? "</classes></package>\n" : "");
        pk_put_string(sink, "</packages>\n</coverage>\n");
    } else if (!err) {
        err = pk_error_nomem();
    }
    for (unsigned i = 0; job.writers && i < nthreads; i++)
        pk_sink_free(&job.writers[i].visible);
    free(job.writers);
    pk_cov_counters_free(job.counters);
    pk_cov_overview_free(&overview);
    return err;
}
