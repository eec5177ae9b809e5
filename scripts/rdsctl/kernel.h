/* SPDX-License-Identifier: GPL-2.0-only */
/* Talking to the module. An error that is not returned ends the program. */
#ifndef RDSCTL_KERNEL_H
#define RDSCTL_KERNEL_H

#include <libmnl/libmnl.h>
#include <linux/rds_ib.h>

#include "rdsctl.h"

/* The attributes of a message or of a nest. */
struct record {
	const char *start;
	size_t len;
};

struct records {
	struct record *all;
	size_t count;
};

/**
 * struct refusal - why the kernel did not do as it was asked
 * @error: an errno, or 0 if it did
 * @message: for people
 * @offset: of the attribute at fault in the request, or 0
 */
struct refusal {
	int error;
	char *message;
	uint32_t offset;
};

static inline const struct record *end_of(struct records records)
{
	return records.all + records.count;
}

/* kernel.c */
struct records kernel_dump(uint8_t cmd);
struct records kernel_dump_if_known(uint8_t cmd);
void kernel_free(struct records dump);
struct nlmsghdr *kernel_request(uint8_t cmd, size_t room);
struct refusal kernel_try(struct nlmsghdr *request);
struct records kernel_ask(struct nlmsghdr *request);
void kernel_do(struct nlmsghdr *request);
void kernel_subscribe(void);
bool kernel_next_event(struct record *event);

/* record.c. A missing attribute gives 0 or NULL. */
bool record_has(const struct record *record, int type);
uint64_t record_number(const struct record *record, int type);
const char *record_string(const struct record *record, int type);
const struct in6_addr *record_ip(const struct record *record, int type);
char *record_addr(const struct record *record, int type);
char *record_fingerprint(const struct record *record);
struct records record_nests(const struct record *record, int type);
const char *name_of(uint64_t value, const char * const *names, size_t count);
const char *path_state(const struct record *path);
bool session_works(const struct record *session);
bool session_is_down(const struct record *session);
bool path_works(const struct record *path);
bool paths_join_same_addresses(const struct record *one, const struct record *other);

#endif
