// Virtual calls, templates, a coroutine, and an initializer that profiles leave out.
#include <algorithm>
#include <coroutine>
#include <map>
#include <vector>

struct Shape {
    virtual unsigned area(unsigned scale) const = 0;
    virtual ~Shape() = default;
};

struct Square : Shape {
    unsigned area(unsigned scale) const override
    {
        return scale * scale;
    }
};

struct Strip : Shape {
    unsigned area(unsigned scale) const override
    {
        return scale % 13;
    }
};

struct Counter {
    struct promise_type {
        unsigned value;
        Counter get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        std::suspend_always yield_value(unsigned next)
        {
            value = next;
            return {};
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<promise_type> handle;
};

__attribute__((noinline)) Counter count()
{
    for (unsigned value = 1;; value = value * 1103515245 + 12345)
        if (value & 256)
            co_yield value >> 12;
}

static std::vector<unsigned> make_table()
{
    std::vector<unsigned> table(20000);
    for (unsigned i = 0; i < table.size(); i++)
        table[i] = i % 3 ? table[i / 2] * 7 + 1 : i;
    return table;
}

std::vector<unsigned> table = make_table();

extern "C" __attribute__((noinline)) unsigned measure(const Shape &shape, unsigned scale)
{
    return shape.area(scale) + 1;
}

// By lines, llvm-profgen puts a coroutine's samples where clang does not look.
#ifndef USES_COROUTINE
#define USES_COROUTINE 0
#endif

int main()
{
    const Square square;
    const Strip strip;
    const Shape *const shapes[] = {&square, &strip, &strip};
    Counter counter = USES_COROUTINE ? count() : Counter{};
    std::map<unsigned, unsigned> areas;
    for (unsigned i = 0; i < 6000; i++) {
        if (USES_COROUTINE && i % 50 == 0) {
            counter.handle.destroy();
            counter = count();
        }
        if (USES_COROUTINE)
            counter.handle.resume();
        const unsigned scale = USES_COROUTINE ? counter.handle.promise().value : table[i] >> 3;
        areas[scale % 200] += measure(*shapes[scale % 3], scale);
    }
    std::sort(table.begin(), table.begin() + 3000);
    if (USES_COROUTINE)
        counter.handle.destroy();
    return areas.empty();
}
