/* What tree.c calls: unrolled and vectorized loops, a jump table, and calls through pointers. */
#define OUTLINED __attribute__((noinline))

unsigned nfaults;

OUTLINED static unsigned scramble(unsigned value)
{
    while (value & 1)
        value = value >> 1 ^ (value & 6) << 9;
    return value;
}

static unsigned twist(unsigned value)
{
    return value & 8 ? scramble(value) + 1 : value << 3;
}

unsigned mix_all(const unsigned *items, unsigned count)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += items[i] * 7;
    return twist(sum) + twist(count);
}

__attribute__((cold, noinline)) void fault(unsigned value)
{
    nfaults += value;
}

static unsigned halve(unsigned value)
{
    if (value % 61 == 0) {
        fault(value);
        fault(twist(value));
    }
    return twist(value / 2) + 2;
}

static unsigned choose(unsigned value)
{
    switch (value % 7) {
    case 0:
        return scramble(value) * 5;
    case 1:
        return value * value;
    case 2:
        return twist(value + 9);
    case 3:
        return halve(value) - 1;
    case 4:
        return value / 11;
    default:
        return value;
    }
}

unsigned (*handlers[])(unsigned) = {halve, choose, scramble, choose};

unsigned dispatch(unsigned kind, unsigned value)
{
    return kind ? handlers[kind](handlers[kind - 1](value)) : value;
}
