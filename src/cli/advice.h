/* advice.h - the option that would help with an error or a note, which the library cannot know. */
#ifndef PK_CLI_ADVICE_H
#define PK_CLI_ADVICE_H

#include "base/codes.h"

extern pk_advice pk_option_advice;

#endif
