// SPDX-License-Identifier: GPL-2.0-only
#include <linux/highmem.h>

#include "verbs/span.h"

/**
 * rdsib_span_copy() - copy one span to another
 * @to: where to; it may be the same memory as @from
 * @from: what to copy; as long as @to
 *
 * Context: Any context.
 */
void rdsib_span_copy(struct rdsib_span to, struct rdsib_span from)
{
	while (from.len) {
		struct bio_vec src = rdsib_span_take(&from, U32_MAX);

		while (src.bv_len) {
			struct bio_vec dst = rdsib_span_take(&to, src.bv_len);
			void *in = kmap_local_page(src.bv_page);
			void *out = kmap_local_page(dst.bv_page);

			memmove(out + dst.bv_offset, in + src.bv_offset, dst.bv_len);
			kunmap_local(out);
			kunmap_local(in);
			flush_dcache_page(dst.bv_page);
			src.bv_offset += dst.bv_len;
			src.bv_len -= dst.bv_len;
		}
	}
}
