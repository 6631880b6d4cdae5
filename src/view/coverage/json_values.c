#include "view/coverage/json_values.h"

#include "view/coverage/digits.h"

static const struct pk_json_schema schemas[] = {
    /*              gaps   branches mcdc  results vectors */
    {22, "3.1.0", true, true, true, true, true},
    {21, "3.0.1", true, true, true, true, false},
    {18, "2.0.1", true, true, true, false, false},
    {12, "2.0.1", true, true, false, false, false},
    {11, "2.0.1", true, false, false, false, false},
    {0, "2.0.0", false, false, false, false, false},
};

const struct pk_json_schema *pk_json_schema_of(unsigned release)
{
    const struct pk_json_schema *schema = schemas;
    while (schema->first_release > release)
        schema++;
    return schema;
}

static inline char *write_position(char *out, pk_position position)
{
    return pk_write_field(pk_write_field(out, pk_line_at(position), ','), pk_column_at(position),
                          ',');
}

/* Many readers of JSON hold no more than a signed number. */
static inline char *write_count(char *out, uint64_t count)
{
    return pk_write_field(out, PK_MIN(count, (uint64_t)INT64_MAX), ',');
}

static inline char *write_flag(char *out, bool flag)
{
    return flag ? pk_write_word(out, "true,") : pk_write_word(out, "false,");
}

void pk_put_json_region(struct pk_sink *sink, const struct pk_cov_region *region)
{
    char record[PK_RECORD_NBYTES];
    char *end = pk_write_word(pk_start_record(sink, record), "[");
    end = write_position(write_position(end, region->start), region->end);
    end = write_count(end, region->counts[0]);
    if (region->kind >= PK_COV_BRANCH)
        end = write_count(end, region->counts[PK_IF_FALSE]);
    end = pk_write_field(pk_write_field(end, region->part, ','), region->expanded_part, ',');
    end = pk_write_field(end, region->kind, ']');
    pk_end_record(sink, record, pk_write_word(end, ","));
}

void pk_put_json_segments(struct pk_sink *sink, struct pk_cov_segments segments,
                          const struct pk_json_schema *schema)
{
    char record[PK_RECORD_NBYTES];

    for (size_t i = 0; i < segments.count; i++) {
        const struct pk_cov_segment *segment = &segments.items[i];
        char *end = pk_write_word(pk_start_record(sink, record), "[");
        end = write_count(write_position(end, segment->start), segment->count);
        end = write_flag(write_flag(end, segment->has_count), segment->is_entry);
        if (schema->has_gaps)
            end = write_flag(end, segment->is_gap);
        pk_end_record(sink, record, pk_write_word(end - 1, "],"));
    }
}

static void put_vector(struct pk_sink *sink, const struct pk_cov_vector *vector)
{
    static const char *const words[] = {
        [PK_COV_FALSE] = "false", [PK_COV_TRUE] = "true", [PK_COV_UNEVALUATED] = "null"};
    pk_put_string(sink, "{\"conditions\":[");
    for (uint32_t i = 0; i < vector->nconditions; i++) {
        pk_put_string(sink, words[vector->values[i]]);
        pk_put_byte(sink, ',');
    }
    pk_end_array(sink);
    pk_put_string(sink, ",\"executed\":true,\"result\":");
    pk_put_string(sink, words[vector->values[vector->nconditions]]);
    pk_put_string(sink, "},");
}

void pk_put_json_decisions(struct pk_sink *sink, const struct pk_cov_decision *decisions,
                           size_t count, const struct pk_json_schema *schema)
{
    for (const struct pk_cov_decision *decision = decisions; count; decision++, count--) {
        char record[PK_RECORD_NBYTES];
        char *end = pk_write_word(record, "[");
        end = write_position(write_position(end, decision->start), decision->end);
        if (schema->has_results) {
            end = pk_write_field(end, decision->nvectors - decision->nfalse, ',');
            end = pk_write_field(pk_write_field(end, decision->nfalse, ','), decision->part, ',');
        }
        end = pk_write_field(pk_write_word(end, "0,"), PK_COV_DECISION, ',');
        pk_put_record(sink, record, pk_write_word(end, "["));
        for (uint32_t i = 0; i < decision->nconditions; i++)
            pk_put_record(sink, record, write_flag(record, decision->conditions[i].pair[0]));
        pk_end_array(sink);
        if (schema->has_vectors) {
            pk_put_string(sink, ",[");
            for (uint32_t i = 0; i < decision->nvectors; i++)
                put_vector(sink, &decision->vectors[i]);
            pk_end_array(sink);
        }
        pk_put_string(sink, "],");
    }
}

void pk_put_json_summary(struct pk_sink *sink, const struct pk_cov_summary *summary,
                         const struct pk_json_schema *schema)
{
    const struct {
        const char *key;
        enum pk_cov_measure measure;
        bool is_there, has_missed;
    } members[] = {
        {"branches", PK_BRANCHES, schema->has_branches, true},
        {"functions", PK_FUNCTIONS, true, false},
        {"instantiations", PK_INSTANCES, true, false},
        {"lines", PK_LINES, true, false},
        {"mcdc", PK_CONDITIONS, schema->has_mcdc, true},
        {"regions", PK_REGIONS, true, true},
    };
    char separator = '{';
    for (size_t i = 0; i < PK_COUNT_OF(members); i++) {
        struct pk_cov_tally tally = summary->of[members[i].measure];
        if (!members[i].is_there)
            continue;
        pk_putf(sink, "%c\"%s\":{\"count\":%" PRIu64 ",\"covered\":%" PRIu64, separator,
                members[i].key, tally.total, tally.covered);
        if (members[i].has_missed)
            pk_putf(sink, ",\"notcovered\":%" PRIu64, pk_tally_missed(tally));
        if (!tally.covered || tally.covered == tally.total) /* as most are, and printf is slow */
            pk_put_string(sink, tally.covered ? ",\"percent\":100}" : ",\"percent\":0}");
        else
            pk_putf(sink, ",\"percent\":%.17g}", pk_tally_percent(tally));
        separator = ',';
    }
    pk_put_byte(sink, '}');
}
