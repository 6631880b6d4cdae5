// usage: PROGRAM SEED ROUNDS. Builds, prints, parses and converts documents with nlohmann/json.
#include "../traced/json.cpp"
#include <cstdio>
#include <cstdlib>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    Random random{strtoull(argv[1], nullptr, 10)};
    unsigned long sum = 0;
    for (long round = 100 * strtol(argv[2], nullptr, 10); round > 0; round--)
        sum = sum * 31 + json_round(random);
    printf("%lu\n", sum);
}
