// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

static const struct nlattr *record_find(const struct record *record, int type)
{
	const struct nlattr *attr;

	mnl_attr_for_each_payload((void *)record->start, record->len)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

bool record_has(const struct record *record, int type)
{
	return record_find(record, type);
}

uint64_t record_number(const struct record *record, int type)
{
	const struct nlattr *attr = record_find(record, type);

	switch (attr ? mnl_attr_get_payload_len(attr) : 0) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attr);
	case sizeof(uint16_t):
		return mnl_attr_get_u16(attr);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attr);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attr);
	default:
		return 0;
	}
}

const char *record_string(const struct record *record, int type)
{
	const struct nlattr *attr = record_find(record, type);

	if (!attr || mnl_attr_validate(attr, MNL_TYPE_NUL_STRING))
		return NULL;
	return mnl_attr_get_str(attr);
}

const struct in6_addr *record_ip(const struct record *record, int type)
{
	const struct nlattr *attr = record_find(record, type);

	if (!attr || mnl_attr_get_payload_len(attr) != sizeof(struct in6_addr))
		return NULL;
	return mnl_attr_get_payload(attr);
}

char *record_addr(const struct record *record, int type)
{
	const struct in6_addr *ip = record_ip(record, type);

	return ip ? addr_text(ip, record_number(record, RDS_IB_A_SCOPE)) : NULL;
}

char *record_fingerprint(const struct record *record)
{
	uint64_t fingerprint = record_number(record, RDS_IB_A_KEY);

	return fingerprint ? fingerprint_text(fingerprint) : NULL;
}

/* They point into @record. The caller frees the array. */
struct records record_nests(const struct record *record, int type)
{
	struct records nests = {};
	const struct nlattr *attr;

	mnl_attr_for_each_payload((void *)record->start, record->len) {
		if (mnl_attr_get_type(attr) != type)
			continue;
		nests.all = need(reallocarray(nests.all, nests.count + 1, sizeof(*nests.all)));
		nests.all[nests.count++] = (struct record) {
			mnl_attr_get_payload(attr), mnl_attr_get_payload_len(attr)
		};
	}
	return nests;
}

/* A newer module may know more values. */
const char *name_of(uint64_t value, const char * const *names, size_t count)
{
	return value < count ? names[value] : "unknown";
}

const char *path_state(const struct record *path)
{
	static const char * const names[] = {
		[RDS_IB_PATH_CONNECTING] = "connecting",
		[RDS_IB_PATH_ACTIVE] = "active",
		[RDS_IB_PATH_STANDBY] = "standby",
		[RDS_IB_PATH_SILENT] = "silent",
		[RDS_IB_PATH_CLOSING] = "closing",
	};

	return name_of(record_number(path, RDS_IB_A_STATE), names, ARRAY_SIZE(names));
}

bool path_works(const struct record *path)
{
	uint64_t state = record_number(path, RDS_IB_A_STATE);

	return state == RDS_IB_PATH_ACTIVE || state == RDS_IB_PATH_STANDBY;
}

bool session_works(const struct record *session)
{
	struct records paths = record_nests(session, RDS_IB_A_PATH);
	bool works = false;

	for (const struct record *path = paths.all; path < end_of(paths); path++)
		works |= record_number(path, RDS_IB_A_STATE) == RDS_IB_PATH_ACTIVE;
	free(paths.all);
	return works;
}

/* It has no connection, and either its peer does not answer or datagrams wait for one. */
bool session_is_down(const struct record *session)
{
	struct records paths = record_nests(session, RDS_IB_A_PATH);
	bool down = record_number(session, RDS_IB_A_DOWN) ||
		    record_number(session, RDS_IB_A_QUEUED);

	for (const struct record *path = paths.all; path < end_of(paths); path++)
		down &= !path_works(path) &&
			record_number(path, RDS_IB_A_STATE) != RDS_IB_PATH_SILENT;
	free(paths.all);
	return down;
}

static bool same_address(const struct record *one, const struct record *other, int type)
{
	return IN6_ARE_ADDR_EQUAL(record_ip(one, type), record_ip(other, type));
}

bool paths_join_same_addresses(const struct record *one, const struct record *other)
{
	return same_address(one, other, RDS_IB_A_LOCAL) &&
	       same_address(one, other, RDS_IB_A_REMOTE);
}
