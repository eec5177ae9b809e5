// SPDX-License-Identifier: GPL-2.0-only
#include <linux/highmem.h>

#include "native/state.h"

/* A piece leaves room for the result that may follow it. */
#define PIECE_ROOM	(sizeof(struct rdsib_wire_piece) + sizeof(struct rdsib_wire_result))

/* Starts to serve a read or write of @span, which lies in the caller's @region. */
void rdsib_carry_begin(struct rdsib_state *state, struct rdsib_target_part *part, void *region,
		       struct rdsib_span span, u64 now)
{
	struct rdsib_serving *serving = part->path->serving;
	struct rdsib_target_rdma *rdma = rdsib_serving_rdma(serving, serving->rdmas_begun);

	rdsib_target_posted(state, part, region, now);
	rdma->rest = span;
	part->done = false;
}

/*
 * Whether the oldest read or write that @path serves has moved all its data. The caller may end it
 * with rdsib_target_completed() once the frame with its last piece is committed.
 */
bool rdsib_carry_has_ended(const struct rdsib_native_path *path)
{
	const struct rdsib_serving *serving = path->serving;

	return rdsib_serving_count(serving) &&
	       !rdsib_serving_rdma(serving, serving->rdmas_ended)->rest.len;
}

/* The oldest of the peer's parts that has data left to move, and has or has not been fetched. */
static struct rdsib_target_rdma *first_served(struct rdsib_serving *serving, bool fetched)
{
	u32 n;

	if (!serving)
		return NULL;
	for (n = serving->rdmas_ended; n != serving->rdmas_begun; n++) {
		struct rdsib_target_rdma *rdma = rdsib_serving_rdma(serving, n);

		if (rdma->rest.len && rdma->fetched == fetched)
			return rdma;
	}
	return NULL;
}

/* The oldest of our writes whose data the target is waiting for. */
static struct rdsib_part *first_fetched(const struct rdsib_native_path *path)
{
	struct rdsib_part *part;

	list_for_each_entry(part, &path->asking.sent, list)
		if (part->fetched && part->rest.len)
			return part;
	return NULL;
}

bool rdsib_carry_due(const struct rdsib_native_path *path)
{
	return first_served(path->serving, false) || first_fetched(path);
}

static bool piece_fits(const struct rdsib_frame *frame)
{
	return rdsib_frame_room(frame) > PIECE_ROOM && frame->gather >= 2;
}

/* Appends a piece of a part that has @total bytes, with as much of @rest as fits. */
static void piece_put(struct rdsib_frame *frame, enum rdsib_piece_action action, u64 id,
		      u32 total, struct rdsib_span *rest)
{
	struct rdsib_wire_piece *piece = rdsib_frame_put(frame, sizeof(*piece));
	u32 room = frame->limit - frame->len - sizeof(struct rdsib_wire_result);
	u32 most = action == RDSIB_PIECE_FETCH ? 0 : min3(room, rest->len, (u32)U16_MAX), len = 0;

	*piece = (struct rdsib_wire_piece) {
		.id = cpu_to_be64(id),
		.at = cpu_to_be32(total - rest->len),
		.action = action,
	};
	while (len < most && frame->gather >= rdsib_frame_ref_cost(frame)) {
		struct bio_vec vec = rdsib_span_take(rest, most - len);

		rdsib_frame_put_ref(frame, vec, NULL);
		len += vec.bv_len;
	}
	piece->len = cpu_to_be16(len);
}

static void note_if_served(struct rdsib_state *state, const struct rdsib_target_rdma *rdma)
{
	if (!rdma->rest.len)
		rdsib_target_part_of(state->native->target, rdma->id)->done = true;
}

static bool fill_served(struct rdsib_state *state, struct rdsib_native_path *path,
			struct rdsib_frame *frame)
{
	struct rdsib_target_rdma *rdma = first_served(path->serving, false);

	if (!rdma)
		return false;
	piece_put(frame, rdma->writes ? RDSIB_PIECE_FETCH : RDSIB_PIECE_READ, rdma->id, rdma->len,
		  &rdma->rest);
	rdma->fetched = rdma->writes;
	note_if_served(state, rdma);
	return true;
}

static bool fill_fetched(struct rdsib_native_path *path, struct rdsib_frame *frame)
{
	struct rdsib_part *part = first_fetched(path);

	if (part)
		piece_put(frame, RDSIB_PIECE_WRITE, part->id, part->span.len, &part->rest);
	return part;
}

/* Appends pieces, and returns how many. The peer's reads and our writes take turns to go first. */
u8 rdsib_carry_fill(struct rdsib_state *state, struct rdsib_native_path *path,
		    struct rdsib_frame *frame)
{
	bool ours_first = path->lane.frames_sent & 1;
	u8 count = 0;

	while (piece_fits(frame) &&
	       ((ours_first && fill_fetched(path, frame)) || fill_served(state, path, frame) ||
		fill_fetched(path, frame)))
		count++;
	return count;
}

/* Returns where the @count pieces at @pos end, which is past @in->len if they do not fit. */
u32 rdsib_carry_skip(const struct rdsib_inbound *in, u32 pos, u8 count)
{
	while (count--) {
		const struct rdsib_wire_piece *piece = in->data + pos;

		pos += sizeof(*piece);
		if (pos > in->len)
			break;
		pos += be16_to_cpu(piece->len);
	}
	return pos;
}

/* Copies @piece to the front of @rest, unless it is not the next one of a part of @total bytes. */
static bool piece_land(const struct rdsib_wire_piece *piece, u32 total, struct rdsib_span *rest)
{
	u32 len = be16_to_cpu(piece->len);
	const char *data = (const char *)(piece + 1);

	if (!len || len > rest->len || be32_to_cpu(piece->at) != total - rest->len)
		return false;
	/* A program that sees these bytes must also see those of earlier parts. */
	smp_wmb();
	while (len) {
		struct bio_vec vec = rdsib_span_take(rest, len);

		memcpy_to_page(vec.bv_page, vec.bv_offset, data, vec.bv_len);
		data += vec.bv_len;
		len -= vec.bv_len;
	}
	return true;
}

static bool receive_write(struct rdsib_state *state, struct rdsib_native_path *path,
			  const struct rdsib_wire_piece *piece)
{
	struct rdsib_target_rdma *rdma = first_served(path->serving, true);

	if (!rdma || rdma->id != be64_to_cpu(piece->id) ||
	    !piece_land(piece, rdma->len, &rdma->rest))
		return false;
	note_if_served(state, rdma);
	return true;
}

/* Our part that @piece names, if it awaits its result on @path and has @opcode. */
static struct rdsib_part *find_asked(struct rdsib_native_path *path,
				     const struct rdsib_wire_piece *piece, enum rdsib_opcode opcode)
{
	struct rdsib_part *part;

	list_for_each_entry(part, &path->asking.sent, list)
		if (part->id == be64_to_cpu(piece->id))
			return part->op && part->op->access.opcode == opcode ? part : NULL;
	return NULL;
}

static bool receive_piece(struct rdsib_state *state, struct rdsib_native_path *path,
			  const struct rdsib_wire_piece *piece)
{
	struct rdsib_part *part;

	switch (piece->action) {
	case RDSIB_PIECE_FETCH:
		part = find_asked(path, piece, RDSIB_OP_WRITE);
		if (!part || part->fetched || piece->at || piece->len)
			return false;
		part->fetched = true;
		return true;
	case RDSIB_PIECE_READ:
		part = find_asked(path, piece, RDSIB_OP_READ);
		return part && piece_land(piece, part->span.len, &part->rest);
	case RDSIB_PIECE_WRITE:
		return receive_write(state, path, piece);
	default:
		return false;
	}
}

/* Applies @count pieces, whose lengths rdsib_carry_skip() has checked. */
enum rdsib_reason rdsib_carry_receive(struct rdsib_state *state, struct rdsib_native_path *path,
				      const struct rdsib_wire_piece *piece, u8 count)
{
	for (; count; count--, piece = (const void *)(piece + 1) + be16_to_cpu(piece->len))
		if (path->base.phase == RDSIB_UP && !receive_piece(state, path, piece))
			return RDSIB_R_BAD_OPERATION;
	return RDSIB_R_NONE;
}
