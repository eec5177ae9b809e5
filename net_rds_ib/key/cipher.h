/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Seals and opens the frames of one connection with AES-256-GCM. A frame's nonce is its position,
 * so one that is repeated, dropped or moved does not open. Each direction takes a new traffic key
 * after a fixed amount of data, which both ends count.
 *
 * One context, "the opener", opens frames and calls rdsib_cipher_maintain(), and may sleep. Sealing
 * does not sleep, and the caller serialises it.
 */
#ifndef RDSIB_KEY_CIPHER_H
#define RDSIB_KEY_CIPHER_H

#include "key/exchange.h"
#include "lib/limits.h"

#define RDSIB_NONCE_SIZE	12

struct aead_request;
struct scatterlist;

/**
 * struct rdsib_traffic_key - an AES key that is ready for use
 * @gcm: the cipher, or NULL
 * @request: reused for every frame
 * @iv: makes a frame's position its nonce
 * @frames: how many frames it has sealed or opened
 * @used: how many bytes those count for
 */
struct rdsib_traffic_key {
	struct crypto_aead *gcm;
	struct aead_request *request;
	u8 iv[RDSIB_NONCE_SIZE];
	u64 frames;
	u64 used;
};

/**
 * struct rdsib_cipher - the keys of one connection
 * @out: the source of keys for sealing; the opener changes it
 * @in: the source of keys for opening
 * @sealing: the present key for sealing
 * @opening: the present key for opening
 * @spare: while @spare_ready, the next key for sealing. Otherwise it belongs to the opener.
 * @spare_wanted: @sealing is half spent
 * @spare_ready: set by the opener, and cleared by whoever seals
 */
struct rdsib_cipher {
	struct rdsib_traffic out;
	struct rdsib_traffic in;
	struct rdsib_traffic_key sealing;
	struct rdsib_traffic_key opening;
	struct rdsib_traffic_key spare;
	bool spare_wanted;
	bool spare_ready;
};

int rdsib_cipher_init(struct rdsib_cipher *cipher, const struct rdsib_traffic *out,
		      const struct rdsib_traffic *in);
void rdsib_cipher_destroy(struct rdsib_cipher *cipher);
bool rdsib_cipher_can_seal(struct rdsib_cipher *cipher);
int rdsib_cipher_seal(struct rdsib_cipher *cipher, struct scatterlist *from, struct scatterlist *to,
		      u32 len);
int rdsib_cipher_open(struct rdsib_cipher *cipher, void *frame, u32 len);
int rdsib_cipher_maintain(struct rdsib_cipher *cipher);

#endif
