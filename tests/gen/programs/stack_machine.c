/* A small program whose speed depends on branch layout, inlining and
 * indirect-call promotion: a tokenizer feeding a stack machine.
 * Usage: stack_machine ROUNDS [SEED] */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEXT_SIZE = 1 << 12, STACK_SIZE = 64 };
enum kind { END, ERROR, STRING, COMMENT, NAME, OPERATOR, NUMBER };

struct token {
    enum kind kind;
    uint64_t value;
};
struct machine {
    uint64_t stack[STACK_SIZE], names[64], errors;
    unsigned top;
};

static uint64_t state;

static unsigned below(unsigned n)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % n;
}

static void make_text(char *p, const char *end)
{
    while (end - p > 32) {
        unsigned pick = below(100);
        if (pick < 2)
            p += sprintf(p, pick ? "\"s\\t%u\" " : "#%u\n", below(1000));
        else if (pick < 6)
            p += sprintf(p, "v%u ", below(50));
        else
            p += sprintf(p, "%u %c ", 100 + below(900), below(20) ? '+' : "-*/^"[below(4)]);
    }
}

struct token next_token(const char **cursor)
{
    const char *p = *cursor;
    struct token t = {ERROR, 0};
    while (*p == ' ' || *p == '\n' || *p == '\t')
        p++;
    if (*p == 0) {
        t.kind = END;
    } else if (*p == '"') {
        for (p++; *p && *p != '"'; p++) {
            if (*p == '\\' && p[1])
                t.value = t.value * 33 + (*++p == 't' ? '\t' : *p);
            else
                t.value = t.value * 33 + *p;
        }
        if (*p)
            t.kind = STRING, p++;
    } else if (*p == '#') {
        for (t.kind = COMMENT; *p && *p != '\n'; p++)
            t.value++;
    } else if (*p >= 'a' && *p <= 'z') {
        for (t.kind = NAME; (*p >= 'a' && *p <= 'z') || (*p >= '0' && *p <= '9'); p++)
            t.value = t.value * 31 + *p;
    } else if (*p >= '0' && *p <= '9') {
        for (t.kind = NUMBER; *p >= '0' && *p <= '9'; p++)
            t.value = t.value * 10 + (*p - '0');
    } else {
        t.kind = OPERATOR;
        t.value = *p++; // NOLINT(bugprone-signed-char-misuse): the text is ASCII
    }
    *cursor = p;
    return t;
}

static void push(struct machine *m, uint64_t v)
{
    if (m->top == STACK_SIZE) {
        for (unsigned i = 1; i < STACK_SIZE; i++)
            m->stack[0] ^= m->stack[i];
        m->top = 1;
    }
    m->stack[m->top++] = v;
}

static void on_error(struct machine *m, uint64_t v)
{
    m->errors += v + 1;
}
static void on_comment(struct machine *m, uint64_t v)
{
    m->names[0] += v;
}
static void on_name(struct machine *m, uint64_t v)
{
    push(m, m->names[v % 64]++);
}

static void on_operator(struct machine *m, uint64_t op)
{
    if (m->top < 2) {
        on_error(m, op);
        return;
    }
    uint64_t b = m->stack[--m->top], *a = &m->stack[m->top - 1];
    switch (op) {
    case '/':
        *a = b ? *a / b : 0;
        break;
    case '*':
        *a *= b;
        break;
    case '^':
        *a ^= b;
        break;
    case '-':
        *a -= b;
        break;
    case '+':
        *a += b;
        break;
    default:
        on_error(m, op);
    }
}

void (*handlers[])(struct machine *, uint64_t) = {
    [ERROR] = on_error, [STRING] = push,          [COMMENT] = on_comment,
    [NAME] = on_name,   [OPERATOR] = on_operator, [NUMBER] = push,
};

int main(int argc, char **argv)
{
    static char text[TEXT_SIZE];
    static struct machine m;
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
    state = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;
    make_text(text, text + TEXT_SIZE);
    while (rounds-- > 0) {
        const char *p = text;
        for (struct token t; (t = next_token(&p)).kind != END;)
            handlers[t.kind](&m, t.value);
    }
    printf("%" PRIx64 "\n", m.stack[0] + m.errors);
    return 0;
}
