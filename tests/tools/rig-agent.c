// SPDX-License-Identifier: GPL-2.0-only
/* The rig's agent as one of the tools, so that a real host builds it with the others. */
#undef _GNU_SOURCE
#include "../../scripts/rig/agent.c"
