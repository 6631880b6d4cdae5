#include "shared.h"

static OUTLINED void hidden(int n)
{
    for (int i = 0; i < n; i++)
        mark_library();
}

void in_library(int n)
{
    hidden(n);
    if (never)
        mark_library_never();
}
