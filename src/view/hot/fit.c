#include "view/hot/fit.h"

#include "view/hot/heading.h"
#include "view/hot/labels.h"
#include "view/hot/names.h"
#include "view/json/document.h"

static const struct {
    const char *word, *phrase, *after_carrying;
} causes[PK_NCAUSES] = {
    [PK_GONE] = {"gone", "gone", "gone"},
    [PK_RENAMED] = {"renamed", "renamed"},
    [PK_OTHER_SUFFIX] = {"suffix", "another suffix"},
    [PK_LINES_MOVED] = {"lines", "lines moved", "code changed"},
    [PK_OTHER_CHECKSUM] = {"checksum", "another checksum", "code changed"},
    [PK_OTHER_HASH] = {"hash", "another hash"},
};

const char *pk_cause_word(enum pk_stale_cause cause)
{
    return causes[cause].word;
}

double pk_fit_percent(const struct pk_fit *fit)
{
    double tenths = (double)(uint64_t)(pk_fit_share(fit) * 1000 + 0.5);
    return (fit->lost ? PK_MIN(tenths, 999) : tenths) / 10;
}

static uint64_t count_in_place(const struct pk_fit *fit)
{
    uint64_t rest = fit->total - fit->lost;
    rest -= PK_MIN(rest, fit->moved);
    return rest - PK_MIN(rest, fit->foreign);
}

static void put_part(struct pk_sink *sink, uint64_t count, uint64_t total, const char *phrase)
{
    if (count)
        pk_putf(sink, "  %7s  %s\n", pk_as_percent(count, total).text, phrase);
}

static void put_summary(struct pk_sink *sink, const struct pk_fit_report *report)
{
    const struct pk_fit *fit = report->fit;
    pk_putf(sink, "%s: %.1f%% of the counts", report->is_carried ? "Carried" : "Fit",
            pk_fit_percent(fit));
    pk_put_path(sink, " in ", report->profile, report->is_carried ? " to " : " apply to ");
    for (size_t i = 0; i < report->nbinaries; i++)
        pk_put_path(sink, "", report->binaries[i], i + 1 < report->nbinaries ? ", " : "\n");
    if (!report->is_carried) {
        for (size_t cause = 0; cause < PK_NCAUSES; cause++)
            put_part(sink, fit->lost_by[cause], fit->total, causes[cause].phrase);
        return;
    }
    put_part(sink, count_in_place(fit), fit->total, "kept in place");
    put_part(sink, fit->moved, fit->total, "moved");
    put_part(sink, fit->foreign, fit->total,
             "left alone, since the old build lacks their functions");
    put_part(sink, fit->lost, fit->total, "dropped");
    if (fit->nrenamed)
        pk_putf(sink, "%s function%s a new name.\n", pk_with_commas(fit->nrenamed).text,
                fit->nrenamed == 1 ? " has" : "s have");
}

static uint64_t hash_of_label(struct pk_demangler *demangler,
                              const struct pk_outline_function *function)
{
    struct pk_text label = pk_label_of(demangler, function);
    return pk_hash_bytes(label.data, label.length);
}

static void put_losses(const struct pk_terminal *terminal, const struct pk_fit_report *report,
                       const struct pk_labels *labels, struct pk_demangler *demangler)
{
    enum { FIGURES_WIDTH = 29, MIN_NAME_WIDTH = 20 };
    struct pk_sink *sink = terminal->sink;
    const struct pk_fit *fit = report->fit;
    size_t width = PK_MAX(terminal->width, FIGURES_WIDTH + MIN_NAME_WIDTH) - FIGURES_WIDTH;
    pk_putf(sink, "\n%9s  %-16s  function\n", report->is_carried ? "dropped" : "lost", "cause");
    for (size_t i = 0; i < PK_MIN(fit->losses.count, report->max_nrows); i++) {
        const struct pk_lost_function *loss = &fit->losses.items[i];
        pk_putf(sink, "  %7s  %-16s  ", pk_as_percent(loss->count, fit->total).text,
                report->is_carried ? causes[loss->cause].after_carrying
                                   : causes[loss->cause].phrase);
        pk_put_label(terminal, pk_label_for(labels, loss->function), width);
        pk_put_byte(sink, '\n');
        if (loss->cause != PK_RENAMED || !loss->new_name)
            continue;
        const struct pk_outline_function now = {.md5 = loss->new_name->md5, .name = loss->new_name};
        uint64_t before = hash_of_label(demangler, loss->function);
        pk_putf(sink, "%*s", FIGURES_WIDTH, "now  ");
        if (before == hash_of_label(demangler, &now))
            pk_put_string(sink, "the same, with another hash");
        else
            pk_put_fitted(terminal, pk_label_of(demangler, &now), width);
        pk_put_byte(sink, '\n');
    }
    if (fit->losses.count > report->max_nrows)
        pk_putf(sink, "  and %s more%s\n",
                pk_with_commas(fit->losses.count - report->max_nrows).text,
                pk_advice_for(terminal->advice, PK_CODE_LIST_IS_CUT));
}

bool pk_put_fit(const struct pk_terminal *terminal, const struct pk_fit_report *report)
{
    const struct pk_fit *fit = report->fit;
    put_summary(terminal->sink, report);
    if (!fit->losses.count)
        return true;
    struct pk_labels labels = {.nthreads = report->outline->options.nthreads};
    for (size_t i = 0; i < PK_MIN(fit->losses.count, report->max_nrows); i++)
        pk_labels_add(&labels, fit->losses.items[i].function);
    pk_labels_add_rivals(&labels, report->outline);
    struct pk_demangler *demangler = malloc(sizeof *demangler);
    bool ok = pk_labels_settle(&labels) && demangler;
    if (ok)
        put_losses(terminal, report, &labels, demangler);
    free(demangler);
    pk_labels_free(&labels);
    if (fit->lost_by[PK_OTHER_SUFFIX]) {
        pk_put_byte(terminal->sink, '\n');
        pk_put_wrapped(terminal, pk_text_of(PK_SAY_WHY_SUFFIXES_DIFFER));
    }
    return ok;
}

static void put_json_loss(struct pk_json *json, const struct pk_fit *fit,
                          const struct pk_lost_function *loss)
{
    pk_json_open(json, NULL, '{');
    pk_json_function(json, loss->function->name, loss->function->md5);
    pk_json_word(json, "cause", pk_cause_word(loss->cause));
    if (loss->new_name)
        pk_json_string(json, "new_name", pk_name_text(loss->new_name));
    pk_json_count(json, "lost", loss->count);
    pk_json_real(json, "share", (double)loss->count / (double)PK_MAX(fit->total, 1));
    pk_json_close(json, '}');
}

void pk_json_fit(struct pk_json *json, const char *key, const struct pk_fit_report *report)
{
    const struct pk_fit *fit = report->fit;
    pk_json_open(json, key, '{');
    pk_json_word(json, "profile", report->profile);
    pk_json_open(json, "binaries", '[');
    for (size_t i = 0; i < report->nbinaries; i++)
        pk_json_word(json, NULL, report->binaries[i]);
    pk_json_close(json, ']');
    pk_json_real(json, "share", pk_fit_share(fit));
    pk_json_word(json, "unit", pk_unit_of(report->outline));
    pk_json_count(json, "total", fit->total);
    if (report->is_carried) {
        pk_json_count(json, "kept", count_in_place(fit));
        pk_json_count(json, "moved", fit->moved);
        pk_json_count(json, "left_alone", fit->foreign);
        pk_json_number(json, "renamed_functions", fit->nrenamed);
    }
    pk_json_count(json, "lost", fit->lost);
    pk_json_open(json, "causes", '{');
    for (size_t cause = 0; cause < PK_NCAUSES; cause++)
        pk_json_count(json, causes[cause].word, fit->lost_by[cause]);
    pk_json_close(json, '}');
    pk_json_open(json, "functions", '[');
    for (size_t i = 0; i < PK_MIN(fit->losses.count, report->max_nrows); i++)
        put_json_loss(json, fit, &fit->losses.items[i]);
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}
