// Allocates the same way for a caller that uses its memory and for one that leaves it idle.
#include <map>
#include <string>
#include <unistd.h>
#include <vector>

extern "C" int __memprof_profile_dump(); // Debian's clang 14 lacks the header

char *volatile escaped;

// Not static, because clang 17 looks up a static function under a name that no profile has.
inline __attribute__((always_inline)) char *inner(int size)
{
    return new char[size];
}

__attribute__((noinline)) char *make(int size)
{
    return escaped = inner(size);
}

__attribute__((noinline)) void busy(int size)
{
    volatile char *block = make(size);
    for (int i = 0; i < 20000; i++)
        block[i % 24] = 1;
    delete[] block;
}

__attribute__((noinline)) void idle()
{
    char *block = make(4000);
    char *other = escaped = new char[4000];
    usleep(2000);
    delete[] other;
    delete[] block;
}

__attribute__((noinline)) size_t containers(int count)
{
    std::map<int, std::vector<std::string>> lists;
    for (int i = 0; i < count; i++)
        lists[i % 3].push_back(std::string(40, 'x'));
    return lists.size();
}

int main(int argc, char **argv)
{
    for (int size = 32; size < 100; size += 32) {
        busy(size);
#ifdef DUMP_OFTEN
        __memprof_profile_dump();
#endif
    }
    idle();
    if (argc > 1)
        escaped = make(containers(10));
}
