/* SPDX-License-Identifier: GPL-2.0-only */
/* A cluster key as text. An error ends the program, and its message never quotes a key. */
#ifndef RDSCTL_KEYFILE_H
#define RDSCTL_KEYFILE_H

#include "kernel.h"

#define HEX_DIGITS	"0123456789abcdefABCDEF"

struct secret {
	uint8_t bytes[RDS_IB_KEY_SIZE];
};

void keyfile_generate(void);
const struct secret *keyfile_read(char **paths, size_t count);
void keyfile_forget(void);
void keyfile_refuse_arguments(char **argv);

#endif
