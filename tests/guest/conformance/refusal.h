/* SPDX-License-Identifier: GPL-2.0-only */
/* The addresses that bind(), connect() and sendto() refuse. */
#ifndef CONFORMANCE_REFUSAL_H
#define CONFORMANCE_REFUSAL_H

enum address_use {
	USE_BIND,
	USE_CONNECT,
	USE_SEND,
	USE_COUNT,
};

void check_refusals(int fd, enum address_use use);

#endif
