// SPDX-License-Identifier: GPL-2.0-only
#include <crypto/aead.h>
#include <crypto/algapi.h>
#include <linux/scatterlist.h>

#include "key/cipher.h"
#include "key/derive.h"

/* What a frame counts for beyond its length: a block for its tag, and one that it fills in part. */
#define FRAME_COST	32

static void key_destroy(struct rdsib_traffic_key *key)
{
	aead_request_free(key->request);
	crypto_free_aead(key->gcm);
	memzero_explicit(key, sizeof(*key));
}

/* Derives the next key of @traffic. The secret that it came from is then gone. */
static int key_derive(struct rdsib_traffic *traffic, u8 *aes, u8 *iv)
{
	struct crypto_shash *hmac = rdsib_hmac_alloc();
	u8 *secret = traffic->secret;
	int err;

	if (IS_ERR(hmac))
		return PTR_ERR(hmac);
	err = rdsib_hkdf_expand(hmac, secret, RDSIB_LABEL("key"), NULL, aes, RDSIB_SECRET_SIZE) ?:
	      rdsib_hkdf_expand(hmac, secret, RDSIB_LABEL("iv"), NULL, iv, RDSIB_NONCE_SIZE) ?:
	      rdsib_hkdf_expand(hmac, secret, RDSIB_LABEL("next"), NULL, secret, RDSIB_SECRET_SIZE);
	rdsib_hmac_free(hmac);
	return err;
}

/* Makes the empty @key the next one of @traffic. After an error it is still empty. */
static int key_make(struct rdsib_traffic_key *key, struct rdsib_traffic *traffic)
{
	struct crypto_aead *gcm = rdsib_gcm_alloc();
	u8 aes[RDSIB_SECRET_SIZE];
	int err;

	if (IS_ERR(gcm))
		return PTR_ERR(gcm);
	key->gcm = gcm;
	key->request = aead_request_alloc(gcm, GFP_KERNEL);
	err = key->request ? key_derive(traffic, aes, key->iv) : -ENOMEM;
	err = err ?: crypto_aead_setauthsize(gcm, RDSIB_TAG_SIZE) ?:
	      crypto_aead_setkey(gcm, aes, sizeof(aes));
	memzero_explicit(aes, sizeof(aes));
	if (err)
		key_destroy(key);
	return err;
}

static bool key_is_spent(const struct rdsib_traffic_key *key, const struct rdsib_traffic *traffic)
{
	return key->used >= (u64)traffic->renewal * SZ_1K;
}

/* Uses up the next nonce for a frame of @len bytes, whether or not the cipher then succeeds. */
static int key_apply(struct rdsib_traffic_key *key, struct scatterlist *from,
		     struct scatterlist *to, u32 len, bool seal)
{
	__be64 position = cpu_to_be64(key->frames++);
	u8 nonce[RDSIB_NONCE_SIZE];

	key->used += len + FRAME_COST;
	memcpy(nonce, key->iv, sizeof(nonce));
	crypto_xor(nonce + sizeof(nonce) - sizeof(position), (u8 *)&position, sizeof(position));
	aead_request_set_callback(key->request, 0, NULL, NULL);
	aead_request_set_ad(key->request, 0);
	aead_request_set_crypt(key->request, from, to, seal ? len : len + RDSIB_TAG_SIZE, nonce);
	return seal ? crypto_aead_encrypt(key->request) : crypto_aead_decrypt(key->request);
}

/**
 * rdsib_cipher_init() - make the first keys of a connection
 * @cipher: zeroed. The caller calls rdsib_cipher_destroy(), also after an error.
 * @out: a result of the exchange, for the frames that we send
 * @in: the same for those that we receive
 *
 * Context: Sleeps.
 * Return: 0 or a negative errno.
 */
int rdsib_cipher_init(struct rdsib_cipher *cipher, const struct rdsib_traffic *out,
		      const struct rdsib_traffic *in)
{
	cipher->out = *out;
	cipher->in = *in;
	return key_make(&cipher->sealing, &cipher->out) ?:
	       key_make(&cipher->opening, &cipher->in);
}

/**
 * rdsib_cipher_destroy() - wipe and free the keys of a connection
 * @cipher: the cipher
 */
void rdsib_cipher_destroy(struct rdsib_cipher *cipher)
{
	key_destroy(&cipher->sealing);
	key_destroy(&cipher->opening);
	key_destroy(&cipher->spare);
	memzero_explicit(cipher, sizeof(*cipher));
}

/**
 * rdsib_cipher_can_seal() - go on to the next key for sealing, if the present one is spent
 * @cipher: the cipher
 *
 * Return: true if a frame may be sealed; false if rdsib_cipher_maintain() must run first.
 */
bool rdsib_cipher_can_seal(struct rdsib_cipher *cipher)
{
	if (likely(!key_is_spent(&cipher->sealing, &cipher->out)))
		return true;
	/* Pairs with rdsib_cipher_maintain(), and so does the release. */
	if (!smp_load_acquire(&cipher->spare_ready))
		return false;
	swap(cipher->sealing, cipher->spare);
	WRITE_ONCE(cipher->spare_wanted, false);
	/* The opener now frees the spent key. */
	smp_store_release(&cipher->spare_ready, false);
	return true;
}

/**
 * rdsib_cipher_seal() - encrypt the next frame, and append its tag
 * @cipher: the cipher, for which rdsib_cipher_can_seal() has just returned true
 * @from: the frame
 * @to: has %RDSIB_TAG_SIZE more bytes; may be @from
 * @len: the length of the frame
 *
 * Return: 0; or a negative errno, after which the connection must send nothing more.
 */
int rdsib_cipher_seal(struct rdsib_cipher *cipher, struct scatterlist *from, struct scatterlist *to,
		      u32 len)
{
	int err = key_apply(&cipher->sealing, from, to, len, true);

	if (unlikely(cipher->sealing.used >= (u64)cipher->out.renewal * SZ_1K / 2))
		WRITE_ONCE(cipher->spare_wanted, true);
	return err;
}

/**
 * rdsib_cipher_open() - check the next frame, and decrypt it where it is
 * @cipher: the cipher
 * @frame: the frame, in the kernel's linear map
 * @len: its length, with the tag
 *
 * Context: The opener.
 * Return: 0; -EBADMSG if the peer has not sealed this frame for this place; or another negative
 * errno. After an error, the caller uses neither this frame nor any later one.
 */
int rdsib_cipher_open(struct rdsib_cipher *cipher, void *frame, u32 len)
{
	struct scatterlist sg;
	int err;

	if (len < RDSIB_TAG_SIZE)
		return -EBADMSG;
	if (unlikely(key_is_spent(&cipher->opening, &cipher->in))) {
		key_destroy(&cipher->opening);
		err = key_make(&cipher->opening, &cipher->in);
		if (err)
			return err;
	}
	sg_init_one(&sg, frame, len);
	return key_apply(&cipher->opening, &sg, &sg, len - RDSIB_TAG_SIZE, false);
}

/**
 * rdsib_cipher_maintain() - wipe a spent key for sealing, and make the next one in good time
 * @cipher: the cipher
 *
 * Context: The opener.
 * Return: 1 if it has made a key; 0; or a negative errno, after which the connection must end.
 */
int rdsib_cipher_maintain(struct rdsib_cipher *cipher)
{
	int err;

	/* Pairs with rdsib_cipher_can_seal(). */
	if (smp_load_acquire(&cipher->spare_ready))
		return 0;
	if (unlikely(cipher->spare.gcm))
		key_destroy(&cipher->spare);
	if (likely(!READ_ONCE(cipher->spare_wanted)))
		return 0;
	err = key_make(&cipher->spare, &cipher->out);
	/* Pairs with rdsib_cipher_can_seal(). */
	smp_store_release(&cipher->spare_ready, !err);
	return err ?: 1;
}
