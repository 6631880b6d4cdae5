// Has thousands of places to be in a stack: in many functions, and inlined to several depths.
char *volatile escaped;

template <int N> [[gnu::always_inline]] inline void nest()
{
    escaped = new char[N + 1];
    if constexpr (N % 6 > 0)
        nest<N - 1>();
}

template <int N> [[gnu::noinline]] void chain()
{
    nest<N % 24>();
    if constexpr (N > 0)
        chain<N - 1>();
}

int main()
{
    chain<80>();
}
