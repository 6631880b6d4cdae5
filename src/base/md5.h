/*
 * md5.h - the hash by which profiles refer to names: the first 8 bytes of the MD5, little-endian.
 */
#ifndef PK_BASE_MD5_H
#define PK_BASE_MD5_H

#include "base/text.h"

uint64_t pk_md5(struct pk_text text);

/* The same for many texts. One MD5 is a serial chain, but eight fit side by side in vectors. */
void pk_md5_each(const struct pk_text *texts, size_t count, uint64_t *md5s);

#endif
