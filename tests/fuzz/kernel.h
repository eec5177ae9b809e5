/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * As much of the kernel as the state machines' code needs. Every page is an allocation that
 * ASan guards.
 */
#ifndef FUZZ_KERNEL_H
#define FUZZ_KERNEL_H

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <linux/bitmap.h>
#include <linux/err.h>
#include <linux/kconfig.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/log2.h>
#include <linux/overflow.h>
#include <linux/sizes.h>

#define U8_MAX		((u8)~0U)
#define U16_MAX		((u16)~0U)
#define U32_MAX		(~0U)
#define U64_MAX		((u64)~0ULL)
#define PAGE_SIZE	4096UL

/* Only the sanitizers' own failures matter, so every flag is the same. */
#define GFP_ATOMIC	0
#define __GFP_NOWARN	0
#define __GFP_COMP	0
#define __GFP_DIRECT_RECLAIM	0

/* Those of tools/ lack the brackets around their arguments. */
#undef min_t
#undef max_t
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))
#define clamp_t(type, value, least, most)	min_t(type, max_t(type, value, least), most)
#define div_u64(a, b)		((u64)(a) / (u32)(b))
#define div64_u64(a, b)		((u64)(a) / (b))
#define DIV_ROUND_UP_ULL	DIV_ROUND_UP
#define max3(a, b, c)	max_t(u64, max_t(u64, a, b), c)
#define min3(a, b, c)	min_t(u64, min_t(u64, a, b), c)
#define lower_32_bits(n)	((u32)(n))
#define upper_32_bits(n)	((u32)((n) >> 32))
#define DECLARE_FLEX_ARRAY(type, name)	struct { struct { } before_##name; type name[]; }
/* There is one thread. */
#define smp_store_release(p, value)	(*(p) = (value))
#undef smp_wmb
#define smp_wmb()	barrier()	/* with one thread, only the compiler reorders */
#define test_and_set_bit	__test_and_set_bit
#define offset_in_page(at)	((unsigned long)(at) % PAGE_SIZE)

/* No input may cause a warning. */
#undef WARN_ON_ONCE
#define WARN_ON_ONCE(condition)	({ assert(!(condition)); false; })

#define ktime_t		s64
#define kuid_t		u32
#define atomic_t	int
#define refcount_t	int
#define spinlock_t	int

#define refcount_inc(r)			(++*(r))
#define refcount_dec_and_test(r)	(!--*(r))

struct rcu_head { };
struct work_struct { };
struct delayed_work { };
struct iov_iter;
struct net;

struct page {
	void *data;
	size_t size;
	int refs;
};

struct bio_vec {
	struct page *bv_page;
	unsigned int bv_len;
	unsigned int bv_offset;
};

/* If not 0, the allocation that fails, counted from now. */
extern unsigned int fail_nth;

void *kmalloc(size_t size, gfp_t gfp);
void *kzalloc(size_t size, gfp_t gfp);
struct page *alloc_pages(gfp_t gfp, unsigned int order);
void put_page(struct page *page);
__sum16 ip_fast_csum(const void *data, unsigned int words);
void *memchr_inv(const void *start, int value, size_t len);

#define memzero_explicit	explicit_bzero
#define kfree			free
#define kmalloc_size_roundup(size)	(size)
#define bitmap_zalloc(bits, gfp)	kzalloc((bits) / 8, gfp)
#define alloc_page(gfp)		alloc_pages(gfp, 0)
#define get_page(page)		((page)->refs++)
#define page_ref_count(page)	((page)->refs)
#define page_size(page)		((page)->size)
#define page_address(page)	((page)->data)
#define page_folio(page)	(page)
#define page_to_pfn(page)	((unsigned long)(page)->data)
#define kmap_local_page		page_address
#define kunmap_local(at)	((void)(at))
#define memcpy_to_page(page, at, from, len)	memcpy(page_address(page) + (at), from, len)
#define copy_from_iter		no_program
#define copy_to_iter		no_program

static inline size_t no_program(const void *at, size_t len, struct iov_iter *iter)
{
	abort();
}

#define ipv4_is_loopback(ip)		(ntohl(ip) >> 24 == IN_LOOPBACKNET)
#define ipv4_is_lbcast(ip)		((ip) == INADDR_BROADCAST)
#define ipv4_is_multicast(ip)		IN_MULTICAST(ntohl(ip))
#define ipv6_addr_any			IN6_IS_ADDR_UNSPECIFIED
#define ipv6_addr_loopback		IN6_IS_ADDR_LOOPBACK
#define ipv6_addr_is_multicast		IN6_IS_ADDR_MULTICAST
#define ipv6_addr_v4mapped		IN6_IS_ADDR_V4MAPPED
#define ipv6_addr_cmp(a, b)		memcmp(a, b, sizeof(struct in6_addr))
bool ipv6_prefix_equal(const struct in6_addr *a, const struct in6_addr *b, unsigned int bits);
#define ipv6_addr_set_v4mapped(ip, to)	\
	(*(to) = (struct in6_addr) { .s6_addr32 = { 0, 0, htonl(0xffff), ip } })

int LLVMFuzzerTestOneInput(const u8 *data, size_t len);

#endif
