#include "base/loader.h"

struct pk_error *pk_load_library(const char *soname, void **library)
{
    *library = dlopen(soname, RTLD_LAZY);
    return *library
               ? NULL
               : pk_errorf(PK_ERR_UNSUPPORTED, "install the package that has it (%s)", dlerror());
}
