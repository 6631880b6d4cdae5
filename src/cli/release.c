/* release.c - which LLVM release the user means. */
#include "base/text.h"
#include "cli/command.h"
#include "instr/versions.h"

struct pk_error *pk_chosen_release(const char *flag, const char *program, unsigned *release)
{
    const char *prefix = strstr(program, "llvm-cov-") ? "llvm-cov-" : "llvm-profdata-";
    const char *source = "--llvm";
    const char *given = flag;
    if (!given) {
        source = "PROFKIT_LLVM";
        given = pk_if_given(getenv(source));
    }
    const char *suffix = strstr(program, prefix);
    if (!given && suffix && strspn(suffix + strlen(prefix), "0123456789")) {
        source = program;
        given = suffix + strlen(prefix);
    }
    *release = 0;
    if (!given)
        return NULL;

    struct pk_text rest = pk_text_trim(pk_text_of(given)); /* "19.1.7" will do for 19 */
    uint64_t major;
    if (!pk_parse_decimal(pk_text_cut(&rest, '.'), &major) || !pk_release(major))
        return pk_errorf(PK_ERR_USAGE,
                         "%s: '%s' is not an LLVM release that this profkit knows; "
                         "give one from %d to %d",
                         source, given, PK_OLDEST_RELEASE, PK_NEWEST_RELEASE);
    *release = (unsigned)major;
    return NULL;
}
