#include "view/coverage/style.h"

#include "base/paths.h"
#include "view/coverage/digits.h"
#include "view/text/terminal.h"
#include <stdio.h>

#define GOOD_ENOUGH_PERCENT 80.0

const enum pk_cov_measure pk_shown_measures[PK_NMEASURES] = {
    PK_LINES, PK_FUNCTIONS, PK_INSTANCES, PK_REGIONS, PK_BRANCHES, PK_CONDITIONS};

const char *const pk_measure_titles[PK_NMEASURES] = {
    [PK_REGIONS] = "Regions", [PK_FUNCTIONS] = "Functions", [PK_INSTANCES] = "Instantiations",
    [PK_LINES] = "Lines",     [PK_BRANCHES] = "Branches",   [PK_CONDITIONS] = "MC/DC",
};

enum pk_colour pk_colour_of(struct pk_cov_tally tally)
{
    if (tally.covered == tally.total)
        return PK_IN_GREEN;
    return pk_tally_percent(tally) >= GOOD_ENOUGH_PERCENT ? PK_IN_YELLOW : PK_IN_RED;
}

struct pk_figure pk_as_coverage(struct pk_cov_tally tally)
{
    if (!tally.total)
        return (struct pk_figure){"-"};
    struct pk_figure figure;
    double percent = pk_tally_percent(tally);
    (void)snprintf(figure.text, sizeof figure.text, "%.2f%%",
                   tally.covered < tally.total ? PK_MIN(percent, 99.99) : percent);
    return figure;
}

struct pk_text pk_shown_path(const struct pk_cov_style *style, struct pk_text path)
{
    const char *rest =
        style->root && style->root[1] ? pk_path_within(path.data, style->root) : NULL;
    return rest ? pk_text_of(rest) : path;
}

void pk_put_line_ranges(struct pk_sink *sink, const pk_line_set *lines, size_t max_nranges)
{
    for (size_t i = 0; i < PK_MIN(lines->count, max_nranges); i++) {
        pk_putf(sink, "%s%" PRIu32, i ? ", " : "", lines->items[i].first);
        if (lines->items[i].last > lines->items[i].first)
            pk_putf(sink, "-%" PRIu32, lines->items[i].last);
    }
    if (lines->count > max_nranges)
        pk_put_string(sink, ", ...");
}

void pk_start_colour(struct pk_sink *sink, const struct pk_cov_style *style, enum pk_colour colour)
{
    if (!style->has_colour || !colour)
        return;
    char record[PK_RECORD_NBYTES];
    pk_put_record(sink, record, pk_write_field(pk_write_word(record, "\033[0;"), colour, 'm'));
}

void pk_end_colour(struct pk_sink *sink, const struct pk_cov_style *style, enum pk_colour colour)
{
    if (style->has_colour && colour)
        pk_put_string(sink, "\033[0m");
}

void pk_put_users_text(struct pk_sink *sink, const struct pk_cov_style *style, struct pk_text text)
{
    if (!style->is_terminal) {
        pk_put(sink, text.data, text.length);
        return;
    }
    while (text.length) {
        size_t length = text.length;
        struct pk_text before_tab = pk_text_cut(&text, '\t');
        pk_put_visibly(sink, before_tab);
        if (before_tab.length < length)
            pk_put_byte(sink, '\t');
    }
}

struct pk_text pk_shown_name(const struct pk_cov_style *style, struct pk_demangler *demangler,
                             const struct pk_cov_function *function)
{
    if (function->shown_name.length)
        return function->shown_name;
    return style->demangles ? pk_demangle(demangler, function->name, 0)
                            : pk_name_text(function->name);
}

struct pk_short_count pk_shorten_count(const struct pk_cov_style *style, uint64_t count)
{
    char digits[PK_RECORD_NBYTES];
    size_t ndigits =
        (size_t)(pk_write_decimal(digits, style->has_binary_counts ? count > 0 : count) - digits);
    struct pk_short_count result = {0};
    size_t nwhole = (ndigits - 1) % 3 + 1;
    for (size_t i = 0; i < PK_MIN(ndigits, 3); i++) {
        if (i == nwhole)
            result.text[result.length++] = '.';
        result.text[result.length++] = digits[i];
    }
    if (ndigits > 3)
        result.text[result.length++] = " kMGTPE"[(ndigits - 1) / 3];
    return result;
}

double pk_side_percent(const struct pk_cov_region *branch, size_t side)
{
    double total = (double)branch->counts[PK_IF_TRUE] + (double)branch->counts[PK_IF_FALSE];
    return total > 0 ? 100.0 * (double)branch->counts[side] / total : 0.0;
}
