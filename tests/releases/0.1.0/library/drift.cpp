// drift OLD NEW: tells how alike two profiles are, and which functions grew hotter.
#include <profkit.h>

#include <cstdio>
#include <memory>
#include <stdexcept>

namespace
{

template <class T> using Owned = std::unique_ptr<T, void (*)(T *)>;

void check(pk_error *err)
{
    const Owned<pk_error> owned(err, pk_error_free);
    if (err)
        throw std::runtime_error(pk_error_message(err));
}

Owned<pk_profile> load(const char *path)
{
    pk_profile *profile;
    check(pk_profile_open(path, nullptr, &profile));
    return {profile, pk_profile_free};
}

} // namespace

int main(int argc, char **argv)
try {
    if (argc != 3)
        return 2;
    pk_comparison *comparison;
    check(pk_profile_compare(load(argv[1]).get(), load(argv[2]).get(), nullptr, &comparison));
    std::printf("%.1f%% alike, says profkit %s\n", 100 * pk_comparison_similarity(comparison),
                pk_version());
    for (size_t i = 0; const pk_difference *found = pk_comparison_difference(comparison, i); i++)
        if (found->kind == PK_HOTTER && found->name)
            std::printf("%s: %.1f%% to %.1f%%\n", found->name, 100 * found->share_before,
                        100 * found->share_after);
    pk_comparison_free(comparison);
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
