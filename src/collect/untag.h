/* untag.h - giving the files of a cramped spool their names back, so any output can take them. */
#ifndef PK_COLLECT_UNTAG_H
#define PK_COLLECT_UNTAG_H

#include "collect/spool.h"

/* It does nothing while a journal may name them. A file that cannot be renamed keeps its tag. */
void pk_untag(struct pk_spool *spool);

#endif
