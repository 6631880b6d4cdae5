#include "view/check_report.h"

#include "object/object.h"
#include "view/json/document.h"
#include "view/text/terminal.h"

static const char *const concerns[] = {"empty", "saturated", "cannot merge", "merge warning",
                                       "incomplete"};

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
        return finding->identity.kind || finding->is_recording ? "damaged" : "unrecognized";
    default:
        return "unsupported";
    }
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

static double share_of(uint64_t nsamples, const struct pk_inventory *inventory)
{
    return (double)nsamples / (double)PK_MAX(inventory->nsamples, 1);
}

static void put_count(struct pk_sink *sink, uint64_t nsamples, const struct pk_inventory *inventory)
{
    int width = 1;
    for (uint64_t rest = inventory->nsamples; rest > 9; rest /= 10)
        width++;
    pk_putf(sink, "\n    %6.2f%%  %*" PRIu64 "  ", 100 * share_of(nsamples, inventory), width,
            nsamples);
}

static void put_inventory(struct pk_sink *sink, const struct pk_inventory *inventory)
{
    pk_putf(sink, ", %s form, %" PRIu64 " sample%s\n  events:", inventory->form,
            inventory->nsamples, inventory->nsamples == 1 ? "" : "s");
    for (size_t i = 0; i < inventory->nevents; i++) {
        const struct pk_listed_event *event = &inventory->events[i];
        put_count(sink, event->nsamples, inventory);
        pk_put_visibly(sink, pk_text_of(event->name));
        pk_putf(sink, "%s%s%s", event->has_branches ? ", with branch records" : "",
                event->has_stacks ? " and call stacks" : "",
                event->nsamples && !event->is_counted ? "; gen leaves it out" : "");
    }
    if (inventory->nbinaries)
        pk_put_string(sink, "\n  binaries:");
    for (size_t i = 0; i < inventory->nbinaries; i++) {
        const struct pk_listed_binary *binary = &inventory->binaries[i];
        put_count(sink, binary->nsamples, inventory);
        pk_putf(sink, "%-40s  ",
                binary->build_id.length ? pk_build_id_text(binary->build_id).digits
                                        : "no build id");
        pk_put_visibly(sink, pk_text_of(binary->path));
    }
}

static void put_finding(struct pk_sink *sink, const struct pk_finding *finding)
{
    const struct pk_identity *identity = &finding->identity;
    pk_put_visibly(sink, pk_text_of(finding->path));
    pk_putf(sink, ": %s", status_of(finding));
    if (finding->is_recording)
        pk_put_string(sink, ": perf recording");
    if (finding->is_recording && !finding->fault)
        put_inventory(sink, &finding->inventory);
    if (identity->kind)
        pk_putf(sink, ": %s profile, %s", pk_kind_word(identity->kind), identity->format);
    if (identity->version)
        pk_putf(sink, " version %" PRIu64, identity->version);
    for (size_t i = 0; i < finding->traits.count; i++)
        pk_putf(sink, ", %s", finding->traits.words[i]);
    if (identity->kind && !finding->fault)
        pk_putf(sink, ", %" PRIu64 " function%s", finding->nfunctions,
                finding->nfunctions == 1 ? "" : "s");
    if (identity->producer)
        pk_putf(sink, "; likely from %s", identity->producer);
    if (finding->fault) {
        pk_put_string(sink, "\n  ");
        pk_put_visibly(sink, pk_text_of(finding->cause));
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

static void put_count_as_json(struct pk_json *json, uint64_t nsamples,
                              const struct pk_inventory *inventory)
{
    pk_json_count(json, "samples", nsamples);
    pk_json_real(json, "share", share_of(nsamples, inventory));
}

static void put_inventory_as_json(struct pk_json *json, const struct pk_inventory *inventory)
{
    pk_json_count(json, "samples", inventory->nsamples);
    pk_json_open(json, "events", '[');
    for (size_t i = 0; i < inventory->nevents; i++) {
        const struct pk_listed_event *event = &inventory->events[i];
        pk_json_open(json, NULL, '{');
        pk_json_word(json, "name", event->name);
        put_count_as_json(json, event->nsamples, inventory);
        pk_json_flag(json, "branch_records", event->has_branches);
        pk_json_flag(json, "call_stacks", event->has_stacks);
        pk_json_flag(json, "counted", event->is_counted);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
    pk_json_open(json, "binaries", '[');
    for (size_t i = 0; i < inventory->nbinaries; i++) {
        const struct pk_listed_binary *binary = &inventory->binaries[i];
        pk_json_open(json, NULL, '{');
        pk_json_word(json, "path", binary->path);
        if (binary->build_id.length)
            pk_json_hex(json, "build_id", binary->build_id.data, binary->build_id.length);
        put_count_as_json(json, binary->nsamples, inventory);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void put_finding_as_json(struct pk_json *json, const struct pk_finding *finding)
{
    pk_json_open(json, NULL, '{');
    put_if_any(json, "path", finding->path);
    put_if_any(json, "status", status_of(finding));
    put_if_any(json, "kind",
               finding->is_recording ? "recording" : pk_kind_word(finding->identity.kind));
    put_if_any(json, "format", finding->identity.format);
    if (finding->identity.version)
        pk_json_number(json, "version", finding->identity.version);
    put_if_any(json, "producer", finding->identity.producer);
    if (finding->fault) {
        put_if_any(json, "cause", finding->cause);
        if (finding->fault->unit)
            pk_json_number(json, finding->fault->unit, finding->fault->position);
    } else if (finding->is_recording) {
        put_inventory_as_json(json, &finding->inventory);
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
    struct pk_json json = pk_begin_document(sink, "check", PK_KIND_UNKNOWN);
    pk_json_open(&json, "files", '[');
    for (size_t i = 0; i < check->count; i++)
        if (is_listed(&check->findings[i], is_quiet))
            put_finding_as_json(&json, &check->findings[i]);
    pk_json_close(&json, ']');
    pk_end_document(&json);
}
