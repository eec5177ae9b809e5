// SPDX-License-Identifier: GPL-2.0-only
/* Cluster keys: listing, loading and revoking them. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "keyfile.h"
#include "output.h"

#define ROOM			64
#define FINGERPRINT_DIGITS	16

static struct records loaded_keys(void)
{
	struct records keys = kernel_dump_if_known(RDS_IB_CMD_KEY_GET);

	if (!keys.count)
		errx(EXIT_FAILURE, "the loaded rds_ib is too old for keys; see rds-ib-upgrade(8)");
	return keys;
}

static bool is_loaded(struct records keys, uint64_t fingerprint)
{
	for (const struct record *key = keys.all; key < end_of(keys); key++)
		if (record_has(key, RDS_IB_A_KEY) &&
		    record_number(key, RDS_IB_A_KEY) == fingerprint)
			return true;
	return false;
}

static struct nlmsghdr *request_with(uint8_t cmd, const struct secret *secret)
{
	struct nlmsghdr *request = kernel_request(cmd, ROOM);

	mnl_attr_put(request, RDS_IB_A_SECRET, sizeof(secret->bytes), secret->bytes);
	return request;
}

static uint64_t identify(const struct secret *secret)
{
	struct records replies = kernel_ask(request_with(RDS_IB_CMD_KEY_IDENTIFY, secret));
	uint64_t fingerprint = replies.count ? record_number(replies.all, RDS_IB_A_KEY) : 0;

	kernel_free(replies);
	return fingerprint;
}

static uint64_t identify_file(char *path)
{
	const struct secret *secret = keyfile_read(&path, 1);
	uint64_t fingerprint;

	kernel_free(loaded_keys());
	fingerprint = identify(secret);
	keyfile_forget();
	return fingerprint;
}

static int print_fingerprints(const uint64_t *fingerprints, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char *text = fingerprint_text(fingerprints[i]);

		if (options.json) {
			cell_text("fingerprint", text);
			row_end();
		} else {
			puts(text);
		}
		free(text);
	}
	return table_print();
}

static int key_list(void)
{
	struct records keys = loaded_keys();
	bool required = record_number(keys.all, RDS_IB_A_REQUIRED);
	bool any = record_has(keys.all, RDS_IB_A_KEY);

	for (const struct record *key = keys.all; key < end_of(keys) && (any || required); key++) {
		cell_take("fingerprint", record_fingerprint(key));
		cell_flag("preferred", any && key == keys.all);
		cell_flag("required", required);
		row_end();
	}
	if (required && !any && !options.json)
		warnx("a key is required and none is loaded, so every peer is refused");
	return table_print();
}

/* The kernel takes one key at a time, and would refuse only after it has taken some. */
static void check_room(struct records keys, const uint64_t *fingerprints, size_t count)
{
	size_t total = record_has(keys.all, RDS_IB_A_KEY) ? keys.count : 0;

	for (size_t i = 0; i < count; i++) {
		size_t first = 0;

		while (fingerprints[first] != fingerprints[i])
			first++;
		total += first == i && !is_loaded(keys, fingerprints[i]);
	}
	if (total > RDS_IB_MAX_KEYS)
		errx(EXIT_FAILURE,
		     "too many keys: that makes %zu, and the limit is %d; nothing was changed",
		     total, RDS_IB_MAX_KEYS);
}

static int key_load(char **paths, size_t count)
{
	const struct secret *secrets = keyfile_read(paths, count);
	uint64_t *fingerprints = need(calloc(count, sizeof(*fingerprints)));
	struct records keys = loaded_keys();

	for (size_t i = 0; i < count; i++)
		fingerprints[i] = identify(&secrets[i]);
	check_room(keys, fingerprints, count);
	for (size_t i = 0; i < count; i++) {
		struct nlmsghdr *request = request_with(RDS_IB_CMD_KEY_SET, &secrets[i]);

		mnl_attr_put_u8(request, RDS_IB_A_REQUIRED, !options.optional);
		kernel_do(request);
	}
	keyfile_forget();
	return print_fingerprints(fingerprints, count);
}

static int key_revoke(char *word)
{
	bool direct = strlen(word) == FINGERPRINT_DIGITS && !word[strspn(word, HEX_DIGITS)];
	uint64_t fingerprint = direct ? strtoull(word, NULL, 16) : identify_file(word);
	struct records keys = loaded_keys();
	struct nlmsghdr *request;

	if (!options.force && keys.count == 1 && is_loaded(keys, fingerprint))
		errx(EXIT_FAILURE, "that is the last key; load another first, or with --force %s",
		     record_number(keys.all, RDS_IB_A_REQUIRED) ? "every peer will be refused" :
		     "no session will be protected");
	request = kernel_request(RDS_IB_CMD_KEY_DEL, ROOM);
	mnl_attr_put_u64(request, RDS_IB_A_KEY, fingerprint);
	kernel_do(request);
	return EXIT_SUCCESS;
}

static int key_clear(void)
{
	kernel_free(loaded_keys());
	kernel_do(kernel_request(RDS_IB_CMD_KEY_CLEAR, 0));
	return EXIT_SUCCESS;
}

int run_key(char **args)
{
	size_t count = 0;

	while (args[count])
		count++;
	if (!count || (count == 1 && !strcmp(*args, "list")))
		return key_list();
	if (count == 1 && !strcmp(*args, "generate")) {
		keyfile_generate();
		return EXIT_SUCCESS;
	}
	if (count > 1 && !strcmp(*args, "load"))
		return key_load(args + 1, count - 1);
	if (count == 2 && !strcmp(*args, "fingerprint"))
		return print_fingerprints(&(uint64_t){ identify_file(args[1]) }, 1);
	if (count == 2 && !strcmp(*args, "revoke"))
		return key_revoke(args[1]);
	if (count == 1 && !strcmp(*args, "clear"))
		return key_clear();
	errx(EXIT_USAGE,
	     "key takes list, generate, load FILE..., fingerprint FILE, revoke FINGERPRINT|FILE or clear");
}
