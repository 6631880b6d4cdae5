#include <stdio.h>
#include <stdlib.h>
static int classify(int a, int b, int c)
{
    if ((a && b) || c)
        return 1;
    return 0;
}
int twice(int x)
{
    return 2 * x;
}
int thrice(int x)
{
    return 3 * x;
}
int (*volatile table[2])(int) = {twice, thrice};
int never(int x)
{
    return x - 1;
}
const char *platform(void)
{
#ifdef _WIN32
    return "windows";
#else
    return "posix";
#endif
}
int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 5, sum = 0;
    for (int i = 0; i < n; i++)
        sum += classify(i & 1, i & 2, i & 4) + table[i % 3 == 0](i);
    printf("%s %d\n", platform(), sum);
    return 0;
}
