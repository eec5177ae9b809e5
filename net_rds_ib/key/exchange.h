/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The exchange in which the two ends of a connection agree on its secrets. It has no locks, timers
 * or verbs. Documentation/key-protocol.md gives the rules.
 */
#ifndef RDSIB_KEY_EXCHANGE_H
#define RDSIB_KEY_EXCHANGE_H

#include <linux/sizes.h>

#include "key/crypto.h"
#include "lib/keys.h"
#include "lib/reason.h"
#include "lib/tunables.h"

enum rdsib_key_message {
	RDSIB_K_OFFER = 1,
	RDSIB_K_ANSWER,
	RDSIB_K_REFUSAL,
	RDSIB_K_CONFIRM,
	RDSIB_K_VERDICT,
};

/* A refusal, a confirmation or a verdict. Only a verdict has a @reason, which is 0 to accept. */
struct rdsib_wire_notice {
	u8 type;
	u8 reason;
	__be16 reserved;
} __packed;

/* @renewal is how many KiB its sender seals with each traffic key. */
struct rdsib_wire_offer {
	u8 type;
	u8 count;
	__be16 reserved;
	__be32 renewal;
	u8 share[RDSIB_SECRET_SIZE];
	__be64 fingerprints[RDS_IB_MAX_KEYS];
	u8 binders[RDS_IB_MAX_KEYS][RDSIB_SECRET_SIZE];
} __packed;

struct rdsib_wire_answer {
	u8 type;
	u8 chosen;
	__be16 reserved;
	__be32 renewal;
	u8 share[RDSIB_SECRET_SIZE];
	u8 finished[RDSIB_SECRET_SIZE];
} __packed;

/* All that the two ends must have seen alike. The first two are private data, as it was sent. */
struct rdsib_transcript {
	u8 request[56];
	u8 reply[16];
	u8 dialer[16];
	u8 acceptor[16];
	struct rdsib_wire_offer offer;
	struct rdsib_wire_answer answer;
} __packed;

/**
 * struct rdsib_traffic - what protects one direction of a connection
 * @secret: the source of its next traffic key
 * @renewal: how many KiB each traffic key seals
 */
struct rdsib_traffic {
	u8 secret[RDSIB_SECRET_SIZE];
	u32 renewal;
};

/**
 * struct rdsib_exchange - one end's state of an exchange
 * @transcript: the caller fills in all before the offer
 * @hmac: set by the caller
 * @keys: our keys; set by the caller
 * @private: our X25519 key for this exchange alone
 * @fingerprint: the result: the key that both ends have used
 * @out: the result: what we send with. The caller sets @out.renewal.
 * @in: the result: what we receive with
 *
 * The caller wipes all of it when it has taken the results, or has given up.
 */
struct rdsib_exchange {
	struct rdsib_transcript transcript;
	struct crypto_shash *hmac;
	struct rdsib_keys keys;
	u8 private[RDSIB_SECRET_SIZE];
	u64 fingerprint;
	struct rdsib_traffic out;
	struct rdsib_traffic in;
};

enum rdsib_reason rdsib_exchange_offer(struct rdsib_exchange *exchange);
enum rdsib_reason rdsib_exchange_answer(struct rdsib_exchange *exchange, const void *data, u32 len);
enum rdsib_reason rdsib_exchange_finish(struct rdsib_exchange *exchange, const void *data, u32 len);

/* Whether the @len bytes at @data are a notice of @type. */
static inline bool rdsib_is_notice(const void *data, u32 len, enum rdsib_key_message type)
{
	const struct rdsib_wire_notice *notice = data;

	return len == sizeof(*notice) && notice->type == type;
}

#endif
