/* SPDX-License-Identifier: GPL-2.0-only */
/* A fuzzer's input as a series of choices. Past its end, each is 0. */
#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

static const u8 *input, *input_end;

static inline void input_begin(const u8 *data, size_t len)
{
	input = data;
	input_end = data + len;
}

static inline u32 take(u32 bytes)
{
	u32 value = 0;

	while (bytes--)
		value = value << 8 | (input < input_end ? *input++ : 0);
	return value;
}

/* Usually @right. */
static inline u64 near(u64 right)
{
	u8 how = take(1);

	return how < 0xe0 ? right : how < 0xff ? right + how - 0xf0 : take(4);
}

#endif
