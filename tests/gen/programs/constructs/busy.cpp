#include "shared.h"

static OUTLINED void same_name(int n)
{
    for (int i = 0; i < n; i++)
        if (i % 4 == 0)
            mark_static_elsewhere();
}

void elsewhere(int n)
{
    same_name(n);
    for (int i = 0; i < n; i++)
        mark_other_unit();
}
