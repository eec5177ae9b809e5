// SPDX-License-Identifier: GPL-2.0-only
/* Our use of each algorithm, against published test vectors. */
#include <crypto/aead.h>
#include <kunit/test.h>
#include <linux/hex.h>
#include <linux/scatterlist.h>

#include "key/cipher.h"
#include "key/derive.h"

/* Padded with zeros to the size of a secret, which does not change a key of HMAC. */
static u8 *bytes(struct kunit *test, const char *hex)
{
	u8 *out = kunit_kzalloc(test, 2 * RDSIB_SECRET_SIZE, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, out);
	KUNIT_ASSERT_EQ(test, hex2bin(out, hex, strlen(hex) / 2), 0);
	return out;
}

static void expect_bytes(struct kunit *test, const u8 *got, const char *hex)
{
	KUNIT_EXPECT_MEMEQ(test, got, bytes(test, hex), strlen(hex) / 2);
}

/* RFC 5869, A.1. */
static void hmac_extracts(struct kunit *test)
{
	u8 input[22], prk[RDSIB_SECRET_SIZE];

	memset(input, 0x0b, sizeof(input));
	KUNIT_ASSERT_EQ(test, rdsib_hmac(test->priv, bytes(test, "000102030405060708090a0b0c"),
					 input, sizeof(input), prk), 0);
	expect_bytes(test, prk, "077709362c2e32df0ddc3f0dc47bba6390b6c73bb50f9c3122ec844ad7c2b3e5");
}

/* RFC 8448, 3: the steps from the early secret to the handshake secret are ours too. */
static void schedule_is_that_of_tls(struct kunit *test)
{
	u8 *own = bytes(test, "49af42ba7f7994852d713ef2784bcbcaa7911de26adc5642cb634540e7ea5005");
	u8 *far = bytes(test, "c9828876112095fe66762bdbf7c672e156d6cc253b833df1dd69b1b04e751f0f");
	u8 key[RDSIB_SECRET_SIZE], hash[RDSIB_SECRET_SIZE], dh[RDSIB_SECRET_SIZE];

	KUNIT_ASSERT_EQ(test, rdsib_hkdf_extract(test->priv, NULL, bytes(test, ""), key), 0);
	expect_bytes(test, key, "33ad0a1c607ec03b09e6cd9893680ce210adf300aa1f2660e1b22e10f170f92a");
	rdsib_hash("", 0, hash);
	KUNIT_ASSERT_EQ(test, rdsib_hkdf_expand(test->priv, key, "tls13 derived", hash, key,
						sizeof(key)), 0);
	expect_bytes(test, key, "6f2615a108c702c5678f54fc9dbab69716c076189c48250cebeac3576c3611ba");
	KUNIT_ASSERT_TRUE(test, rdsib_x25519(own, far, dh));
	expect_bytes(test, dh, "8bd4054fb55b9d63fdfbacf9f04b9f0d35e6d63f537563efd46272900f89492d");
	KUNIT_ASSERT_EQ(test, rdsib_hkdf_extract(test->priv, key, dh, key), 0);
	expect_bytes(test, key, "1dc826e93606aa6fdc0aadc12f741b01046aa6b99f691ed221a9f0ca043fbeac");
	KUNIT_EXPECT_FALSE(test, rdsib_x25519(own, bytes(test, ""), dh));
}

/* RFC 8448, 3: the server's key and IV for its handshake. */
static void short_outputs_are_those_of_tls(struct kunit *test)
{
	u8 *from = bytes(test, "b67b7d690cc16c4e75e54213cb2d37b4e9c912bcded9105d42befd59d391ad38");
	u8 out[16];

	KUNIT_ASSERT_EQ(test, rdsib_hkdf_expand(test->priv, from, "tls13 key", NULL, out, 16), 0);
	expect_bytes(test, out, "3fce516009c21727d0f2e4e86ee403bc");
	KUNIT_ASSERT_EQ(test, rdsib_hkdf_expand(test->priv, from, "tls13 iv", NULL, out, 12), 0);
	expect_bytes(test, out, "5d313eb2671276ee13000b30");
}

/* Test case 14 of McGrew and Viega's specification of GCM. Its nonce is ours for frame 5. */
static void frames_are_aes_256_gcm(struct kunit *test)
{
	struct rdsib_traffic traffic = { .renewal = RDSIB_MAX_RENEWAL_KB };
	struct rdsib_cipher cipher = {};
	u8 *frame = bytes(test, "");
	struct scatterlist sg;

	KUNIT_ASSERT_EQ(test, rdsib_cipher_init(&cipher, &traffic, &traffic), 0);
	KUNIT_EXPECT_EQ(test, crypto_aead_setkey(cipher.sealing.gcm, frame, RDSIB_SECRET_SIZE), 0);
	memcpy(cipher.sealing.iv, bytes(test, "000000000000000000000005"), RDSIB_NONCE_SIZE);
	cipher.sealing.frames = 5;
	sg_init_one(&sg, frame, 16 + RDSIB_TAG_SIZE);
	KUNIT_EXPECT_EQ(test, rdsib_cipher_seal(&cipher, &sg, &sg, 16), 0);
	expect_bytes(test, frame,
		     "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919");
	rdsib_cipher_destroy(&cipher);
}

static int vectors_init(struct kunit *test)
{
	test->priv = rdsib_hmac_alloc();
	return PTR_ERR_OR_ZERO(test->priv) ?: rdsib_gcm_prepare();
}

static void vectors_exit(struct kunit *test)
{
	rdsib_hmac_free(test->priv);
}

static struct kunit_case vectors_cases[] = {
	KUNIT_CASE(hmac_extracts),
	KUNIT_CASE(schedule_is_that_of_tls),
	KUNIT_CASE(short_outputs_are_those_of_tls),
	KUNIT_CASE(frames_are_aes_256_gcm),
	{}
};

static struct kunit_suite vectors_suite = {
	.name = "rdsib_vectors",
	.init = vectors_init,
	.exit = vectors_exit,
	.test_cases = vectors_cases,
};

kunit_test_suite(vectors_suite);
