#include "view/check_report.h"

#include "view/json/document.h"
#include "view/text/terminal.h"

static const char *const concerns[] = {"empty", "saturated", "cannot merge", "merge warning"};

static const char *status_of(const struct pk_finding *finding)
{
    if (!finding->fault)
        return "sound";
    switch (finding->fault->kind) {
    case PK_ERR_IO:
        return "unreadable";
    case PK_ERR_TRUNCATED:
        return "truncated";
    case PK_ERR_MALFORMED:
        return finding->identity.family ? "damaged" : "unrecognized";
    default:
        return "unsupported";
    }
}

static struct pk_text cause_of(const struct pk_finding *finding)
{
    struct pk_text message = pk_text_of(finding->fault->message);
    if (pk_take_prefix(&message, finding->path) && pk_take_prefix(&message, ": "))
        return message;
    return pk_text_of(finding->fault->message);
}

struct pk_check_totals pk_check_totals_of(const struct pk_check *check)
{
    struct pk_check_totals totals = {0};
    for (size_t i = 0; i < check->count; i++) {
        totals.nbad += check->findings[i].fault != NULL;
        totals.nwith_remarks += check->findings[i].remarks != NULL;
    }
    return totals;
}

static void put_finding(struct pk_sink *sink, const struct pk_finding *finding)
{
    const struct pk_identity *identity = &finding->identity;
    pk_put_visibly(sink, pk_text_of(finding->path));
    pk_putf(sink, ": %s", status_of(finding));
    if (identity->family)
        pk_putf(sink, ": %s profile, %s", pk_family_word(identity->family), identity->format);
    if (identity->version)
        pk_putf(sink, " version %" PRIu64, identity->version);
    for (size_t i = 0; i < finding->traits.count; i++)
        pk_putf(sink, ", %s", finding->traits.words[i]);
    if (identity->family && !finding->fault)
        pk_putf(sink, ", %" PRIu64 " function%s", finding->nfunctions,
                finding->nfunctions == 1 ? "" : "s");
    if (identity->producer)
        pk_putf(sink, "; likely from %s", identity->producer);
    if (finding->fault) {
        pk_put_string(sink, "\n  ");
        pk_put_visibly(sink, cause_of(finding));
    }
    for (const struct pk_remark *remark = finding->remarks; remark; remark = remark->next) {
        pk_putf(sink, "\n  %s: ", concerns[remark->concern]);
        pk_put_visibly(sink, pk_text_of(remark->text));
    }
    pk_put_byte(sink, '\n');
}

static bool is_listed(const struct pk_finding *finding, bool is_quiet)
{
    return !is_quiet || finding->fault || finding->remarks;
}

void pk_put_check(struct pk_sink *sink, const struct pk_check *check, bool is_quiet)
{
    for (size_t i = 0; i < check->count; i++)
        if (is_listed(&check->findings[i], is_quiet))
            put_finding(sink, &check->findings[i]);
    struct pk_check_totals totals = pk_check_totals_of(check);
    if (check->count > 1)
        pk_putf(sink, "%zu files: %zu sound (%zu with remarks), %zu not\n", check->count,
                check->count - totals.nbad, totals.nwith_remarks, totals.nbad);
}

static void put_if_any(struct pk_json *json, const char *key, const char *text)
{
    if (text)
        pk_json_string(json, key, pk_text_of(text));
}

static void put_finding_as_json(struct pk_json *json, const struct pk_finding *finding)
{
    pk_json_open(json, NULL, '{');
    put_if_any(json, "path", finding->path);
    put_if_any(json, "status", status_of(finding));
    put_if_any(json, "kind", pk_family_word(finding->identity.family));
    put_if_any(json, "format", finding->identity.format);
    if (finding->identity.version)
        pk_json_number(json, "version", finding->identity.version);
    put_if_any(json, "producer", finding->identity.producer);
    if (finding->fault) {
        pk_json_string(json, "cause", cause_of(finding));
        if (finding->fault->unit)
            pk_json_number(json, finding->fault->unit, finding->fault->position);
    } else {
        pk_json_number(json, "functions", finding->nfunctions);
    }
    pk_json_traits(json, finding->traits);
    pk_json_open(json, "remarks", '[');
    for (const struct pk_remark *remark = finding->remarks; remark; remark = remark->next) {
        pk_json_open(json, NULL, '{');
        put_if_any(json, "concern", concerns[remark->concern]);
        put_if_any(json, "text", remark->text);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}

void pk_put_check_as_json(struct pk_sink *sink, const struct pk_check *check, bool is_quiet)
{
    struct pk_json json = pk_begin_document(sink, "check", PK_FAMILY_UNKNOWN);
    pk_json_open(&json, "files", '[');
    for (size_t i = 0; i < check->count; i++)
        if (is_listed(&check->findings[i], is_quiet))
            put_finding_as_json(&json, &check->findings[i]);
    pk_json_close(&json, ']');
    pk_end_document(&json);
}
