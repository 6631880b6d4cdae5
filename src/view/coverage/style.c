#include "view/coverage/style.h"

#include "view/coverage/digits.h"
#include "view/text/terminal.h"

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
