/* Counts the words and digits in its standard input: a program with branches worth profiling. */
#include <stdio.h>

int main(void)
{
    long words = 0;
    long digits = 0;
    int previous = ' ';
    for (int c; (c = getchar()) != EOF; previous = c) {
        if (c >= '0' && c <= '9')
            digits++;
        if (previous <= ' ' && c > ' ')
            words++;
    }
    printf("%ld words, %ld digits\n", words, digits);
    return 0;
}
