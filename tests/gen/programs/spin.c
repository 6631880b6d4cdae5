/* A program, and with -DLIBRARY the library that it loads. Each works for 1/30 of a second. */
#include <dlfcn.h>
#include <sys/personality.h>
#include <time.h>

#ifdef LIBRARY
#define SPIN spin_in_library
#else
#define SPIN spin_in_host
#endif

static volatile long sink;

void SPIN(void);

__attribute__((noinline)) void SPIN(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 30; clock() < end;)
        for (long i = 0; i < 1000000; i++)
            sink += i;
}

#ifndef LIBRARY
int main(int argc, char **argv)
{
    if (argc > 2 && personality(READ_IMPLIES_EXEC) < 0)
        return 1;
    void *library = dlopen(argv[1], RTLD_NOW);
    void (*spin)(void) = library ? (void (*)(void))dlsym(library, "spin_in_library") : NULL;
    if (!spin)
        return 1;
    spin_in_host();
    spin();
    return 0;
}
#endif
