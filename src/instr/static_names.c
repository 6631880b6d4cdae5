#include "instr/static_names.h"

#include <md5.h>

#include "base/ratio.h"

size_t pk_file_prefix_length(struct pk_text name)
{
    const char *semicolon = memchr(name.data, ';', name.length);
    if (semicolon)
        return (size_t)(semicolon - name.data) + 1;
    /* Objective-C's names and Windows' paths have colons too, but not after an extension. */
    bool in_extension = false;
    for (size_t i = 0; i < name.length; i++) {
        char c = name.data[i];
        if (c == ':' && in_extension)
            return i + 1;
        in_extension = c == '.' || (in_extension && !strchr("/\\ ", c));
    }
    return 0;
}

/* It is the whole 128-bit MD5 of the file's name, in decimal. */
struct pk_text pk_unique_number(struct pk_text file, char digits[PK_MAX_UNIQUE_NDIGITS])
{
    MD5_CTX context;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&context);
    MD5Update(&context, (const uint8_t *)file.data, file.length);
    MD5Final(digest, &context);
    pk_uint128 number = 0;
    for (size_t i = 0; i < sizeof digest; i++)
        number = number << 8 | digest[i];
    size_t start = PK_MAX_UNIQUE_NDIGITS;
    do
        digits[--start] = (char)('0' + (int)(number % 10));
    while (number /= 10);
    return (struct pk_text){digits + start, PK_MAX_UNIQUE_NDIGITS - start};
}

struct pk_unique_name pk_split_unique_name(struct pk_text name)
{
    struct pk_text rest = pk_text_after(name, PK_UNIQUE_MARK);
    if (!rest.length)
        return (struct pk_unique_name){.symbol = name};
    struct pk_text symbol = {name.data, name.length - rest.length - strlen(PK_UNIQUE_MARK)};
    return (struct pk_unique_name){.symbol = symbol, .number = pk_text_cut(&rest, '.')};
}

struct pk_text pk_c_identifier(struct pk_unique_name name)
{
    struct pk_text rest = name.symbol;
    uint64_t length;
    if (!name.number.length || !pk_take_prefix(&rest, "_ZL") || !pk_take_digits(&rest, &length) ||
        length >= rest.length)
        return name.symbol;
    return (struct pk_text){rest.data, (size_t)length};
}

bool pk_is_c_file(struct pk_text file)
{
    struct pk_text stem;
    struct pk_text extension;
    return pk_text_split_last(file, '.', &stem, &extension) &&
           (pk_text_is(extension, "c") || pk_text_is(extension, "i") || pk_text_is(extension, "m"));
}
