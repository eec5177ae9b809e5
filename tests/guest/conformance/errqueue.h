/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef CONFORMANCE_ERRQUEUE_H
#define CONFORMANCE_ERRQUEUE_H

#include "lib/addr.h"

#define NO_REPORTS	"a datagram that will never arrive is not reported"

void check_unbound_port_reported(union addr node);

#endif
