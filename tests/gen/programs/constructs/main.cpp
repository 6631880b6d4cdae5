// Each construct has a part that runs and a twin that does not. The mark_ functions, which the test
// defines, count how often each part ran. Twins have the same lines, so that samples which go to
// the wrong one find a place there.
#include <coroutine>

#include "shared.h"

static OUTLINED void same_name(int n)
{
    for (int i = 0; i < n; i++)
        if (i % 4)
            mark_static_in_main();
}

namespace
{
struct Busy {
    OUTLINED void run(int n)
    {
        for (int i = 0; i < n; i++)
            mark_anonymous();
    }
    void step(int i)
    {
        if (i % 4)
            mark_anonymous_inlined();
    }
};

struct Idle {
    OUTLINED void run(int n)
    {
        for (int i = 0; i < n; i++)
            mark_anonymous_never();
    }
    void step(int i)
    {
        if (i % 4)
            mark_anonymous_inlined_never();
    }
};
} // namespace

OUTLINED void steps(int n)
{
    for (int i = 0; i < n; i++) {
        Busy().step(i);
        if (never)
            Idle().step(i);
    }
}

static OUTLINED void overloaded(int n)
{
    for (int i = 0; i < n; i++)
        mark_overload();
}

static OUTLINED void overloaded(long n)
{
    for (int i = 0; i < n; i++)
        mark_overload_never();
}

OUTLINED void lambdas(int n)
{
    auto busy = [](int n) OUTLINED {
        for (int i = 0; i < n; i++)
            mark_lambda();
    };
    auto idle = [](int n) OUTLINED {
        for (int i = 0; i < n; i++)
            mark_lambda_never();
    };
    auto inlined = [n, // a second line, since GCC notes the one where the captures end
                    &idle](int i) {
        if (i % 4)
            mark_lambda_inlined();
        if (never) {
            mark_lambda_inlined_never();
            idle(n);
        }
    };
    auto generic = [](auto n) OUTLINED {
        for (int i = 0; i < n; i++)
            mark_lambda_generic();
    };
    busy(n);
    generic(n);
    if (never)
        idle(n);
    for (int i = 0; i < n; i++)
        inlined(i);
}

template <void Mark()> OUTLINED void repeat(int n)
{
    for (int i = 0; i < n; i++)
        Mark();
}

template <typename Body> static OUTLINED void each(int n, Body body)
{
    for (int i = 0; i < n; i++)
        body();
}

struct Base {
    int size;
};

struct Built : virtual Base {
    OUTLINED Built(int n)
    {
        for (int i = 0; i < n; i++)
            mark_constructor();
        size = n;
    }
    OUTLINED Built(long n)
    {
        for (int i = 0; i < n; i++)
            mark_constructor_never();
        size = 0;
    }
};

struct Plain {
    OUTLINED Plain(int n);
    OUTLINED ~Plain();
    int size;
};

Plain::Plain(int n) : size(n)
{
    for (int i = 0; i < n; i++)
        mark_constructor_with_alias();
}

Plain::~Plain()
{
    for (int i = 0; i < size; i++)
        mark_destructor();
}

namespace
{
struct Local {
    OUTLINED Local(int n)
    {
        for (int i = 0; i < n; i++)
            mark_constructor_anonymous();
    }
};
} // namespace

struct Job {
    struct promise_type {
        Job get_return_object()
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
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<promise_type> handle;
};

OUTLINED Job coroutine(int n)
{
    for (int i = 0; i < n; i++) {
        if (i % 16 == 0)
            co_await std::suspend_always{};
        mark_coroutine();
        if (never)
            mark_coroutine_never();
    }
}

OUTLINED void unrolled(int n)
{
    for (int i = 0; i < n; i++) {
        mark_around_unrolled();
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++)
            mark_unrolled();
    }
}

// Its callers pass constants, so compilers make a copy for each.
static OUTLINED void cloned(int n, void (*call)())
{
    for (int i = 0; i < n; i++) {
        mark_clone();
        call();
        if (never)
            mark_clone_never();
    }
}

static void first()
{
    asm volatile("nop");
}
static void second()
{
    asm volatile("nop; nop");
}

// Too large for an early inliner, but called only once.
static void called_once(int n)
{
    for (int i = 0; i < n; i++) {
        mark_inlined_late();
        for (int j = 0; j < never; j++)
            for (int k = 0; k < never; k++)
                never = never * j / (k + never) % never + never / never;
    }
}

// GCC splits off all but the first test, and inlines that.
static void split(int n)
{
    if (__builtin_expect(n < 0, 1))
        return;
    for (int i = 0; i < n; i++) {
        mark_split();
        for (int j = 0; j < never; j++)
            never = never * j / (i + never) % never + never / never;
    }
}

OUTLINED void splits(int n)
{
    split(n);
    split(-n);
}

static void round_of_all(int n)
{
    same_name(n);
    elsewhere(n);
    Busy().run(n);
    steps(n);
    overloaded(n);
    lambdas(n);
    repeat<mark_template>(n);
    each(n, [] { mark_template_of_lambda(); });
    Built built(n);
    Plain plain(n);
    Local local(n);
    Job job = coroutine(n);
    while (!job.handle.done())
        job.handle.resume();
    job.handle.destroy();
    unrolled(n);
    cloned(n, first);
    cloned(n, second);
    called_once(n);
    splits(n);
    in_library(n);
    if (never) {
        Idle().run(n);
        overloaded(long{n});
        repeat<mark_template_never>(n);
        each(n, [] { mark_template_of_lambda_never(); });
        Built unbuilt(long{n});
        idle_elsewhere(n);
    }
}

int main()
{
    for (int i = 0; i < nrounds; i++)
        round_of_all(nturns);
}
