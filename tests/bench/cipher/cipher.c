// SPDX-License-Identifier: GPL-2.0-only
/* Runs the cipher alone. Writing "SIZE COUNT" to the parameter seals and opens so many buffers. */
#include <crypto/aead.h>
#include <linux/module.h>
#include <linux/scatterlist.h>

#define TAG	16

static int repeat(struct aead_request *request, void *buffer, u32 size, u32 count)
{
	struct scatterlist sg;
	u8 nonce[12] = {};
	int err = 0;

	sg_init_one(&sg, buffer, size + TAG);
	aead_request_set_callback(request, 0, NULL, NULL);
	aead_request_set_ad(request, 0);
	while (count-- && !err) {
		aead_request_set_crypt(request, &sg, &sg, size, nonce);
		err = crypto_aead_encrypt(request);
		aead_request_set_crypt(request, &sg, &sg, size + TAG, nonce);
		err = err ?: crypto_aead_decrypt(request);
	}
	return err;
}

static int run(const char *value, const struct kernel_param *param)
{
	static const u8 key[32];
	struct aead_request *request;
	struct crypto_aead *gcm;
	u32 size, count;
	void *buffer;
	int err;

	if (sscanf(value, "%u %u", &size, &count) != 2)
		return -EINVAL;
	/* The CPU's AES instructions with no wrapper, as the module takes them on this kernel. */
	gcm = crypto_alloc_aead("__gcm(aes)", CRYPTO_ALG_INTERNAL, CRYPTO_ALG_INTERNAL);
	if (IS_ERR(gcm))
		return PTR_ERR(gcm);
	request = aead_request_alloc(gcm, GFP_KERNEL);
	buffer = kzalloc(size + TAG, GFP_KERNEL);
	err = request && buffer ? crypto_aead_setkey(gcm, key, sizeof(key)) : -ENOMEM;
	err = err ?: repeat(request, buffer, size, count);
	kfree(buffer);
	aead_request_free(request);
	crypto_free_aead(gcm);
	return err;
}

static const struct kernel_param_ops run_ops = { .set = run };

module_param_cb(run, &run_ops, NULL, 0200);

MODULE_DESCRIPTION("AES-GCM alone, for the benchmark of rds_ib");
MODULE_LICENSE("GPL");
