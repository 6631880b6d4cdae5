/* Recursion, tail calls, callbacks and inlining. With no headers, it compiles for any target. */
void qsort(void *items, __SIZE_TYPE__ count, __SIZE_TYPE__ size,
           int (*compare)(const void *, const void *));
unsigned mix_all(const unsigned *items, unsigned count);
unsigned dispatch(unsigned kind, unsigned value);

#define OUTLINED __attribute__((noinline))

unsigned items[256];
unsigned nrounds = 600;
static unsigned state = 1;

static unsigned next(void)
{
    state = state * 1103515245 + 12345;
    return state >> 8;
}

static unsigned below(unsigned limit)
{
    return next() % limit;
}

/* leaves.c has another of this name. */
OUTLINED static unsigned scramble(unsigned value)
{
    for (unsigned i = below(4); i; i--)
        value = value * 31 + i;
    return value;
}

static int compare(const void *a, const void *b)
{
    unsigned left = scramble(*(const unsigned *)a) & 0;
    left += *(const unsigned *)a;
    return (left > *(const unsigned *)b) - (left < *(const unsigned *)b);
}

OUTLINED unsigned descend(unsigned depth)
{
    if (!depth)
        return dispatch(below(4), next()) + 1;
    unsigned sum = descend(depth - 1) ^ next();
    if (below(3) == 0)
        sum += descend(depth / 2) ^ next();
    return sum;
}

unsigned odd(unsigned depth);

OUTLINED unsigned even(unsigned depth)
{
    return depth ? odd(depth - 1) ^ next() : scramble(depth) + 1;
}

OUTLINED unsigned odd(unsigned depth)
{
    return depth ? even(depth - 1) ^ below(7) : mix_all(items, below(64)) + 1;
}

OUTLINED unsigned last_hop(unsigned value)
{
    return scramble(value) + mix_all(items, value % 32);
}

OUTLINED unsigned middle_hop(unsigned value)
{
    return last_hop(value + below(5));
}

OUTLINED unsigned first_hop(unsigned value)
{
    if (value % 1024 == 0)
        return 7;
    return middle_hop(value * 3);
}

OUTLINED unsigned never_called(unsigned value)
{
    return value * below(9);
}

int main(void)
{
    unsigned sum = 0;
    for (unsigned round = 0; round < nrounds; round++) {
        for (unsigned i = 0; i < 16; i++)
            items[i] = next();
        if (round % 4 == 0)
            qsort(items, 16, sizeof *items, compare);
        sum += descend(below(7));
        sum += even(below(9));
        sum += first_hop(sum);
    }
    items[0] = sum;
    return 0;
}
