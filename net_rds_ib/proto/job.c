// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "proto/state.h"

#define COMPLETION_MS	100

#define jobs_move(jobs, n) (&(jobs)->moves[(n) % RDSIB_MAX_MOVES])

static u32 jobs_moves(const struct rdsib_jobs *jobs)
{
	return jobs->moves_begun - jobs->moves_ended;
}

/* Call before rdsib_jobs_receive(). */
int rdsib_jobs_prepare(struct rdsib_state *state)
{
	if (!state->jobs)
		state->jobs = kzalloc(sizeof(*state->jobs), GFP_ATOMIC | __GFP_NOWARN);
	return state->jobs ? 0 : -ENOMEM;
}

static bool job_read(struct rdsib_job *job, const struct rdsib_wire_part *msg)
{
	struct rdsib_access *access = &job->access;

	if (msg->opcode >= RDSIB_NR_OPCODES)
		return false;
	job->id = be64_to_cpu(msg->id);
	access->opcode = msg->opcode;
	access->spends = msg->flags & RDSIB_PART_SPENDS;
	access->handle = be32_to_cpu(msg->handle);
	access->total = be32_to_cpu(msg->total);
	access->offset = be64_to_cpu(msg->offset);
	if (rdsib_opcode_moves(access->opcode)) {
		job->at = be32_to_cpu(msg->buffer.at);
		job->len = be32_to_cpu(msg->buffer.len);
		job->target.addr = be64_to_cpu(msg->buffer.addr);
		job->target.key = be32_to_cpu(msg->buffer.key);
		return job->len && job->len <= RDSIB_MAX_PART && job->len <= access->total &&
		       job->at <= access->total - job->len;
	}
	access->value = be64_to_cpu(msg->atomic.value);
	access->mask = be64_to_cpu(msg->atomic.mask);
	access->compare = be64_to_cpu(msg->atomic.compare);
	access->compare_mask = be64_to_cpu(msg->atomic.compare_mask);
	job->done = access->opcode == RDSIB_OP_NONE;
	return job->done || access->total == sizeof(u64);
}

static void jobs_begin_round(struct rdsib_state *state, struct rdsib_path_state *path, u32 round,
			     u64 id, u64 now)
{
	struct rdsib_jobs *jobs = state->jobs;
	u32 n;

	/* A move whose result the peer has had lacks only its completion. */
	for (n = jobs->moves_ended; n != jobs->moves_begun && jobs->mover != path; n++) {
		struct rdsib_move *move = jobs_move(jobs, n);

		if (move->id >= id)
			rdsib_state_path_down(state, jobs->mover, RDSIB_R_ABANDONED, false, now);
		move->deadline = min(move->deadline, now + COMPLETION_MS);
		rdsib_state_wake_at(state, move->deadline);
	}
	jobs->path = path;
	jobs->round = round;
	jobs->answered = id;
	jobs->started = id;
	jobs->received = id;
}

enum rdsib_reason rdsib_jobs_receive(struct rdsib_state *state, struct rdsib_path_state *path,
				     const struct rdsib_wire_part *msg, u64 now)
{
	u32 round = be32_to_cpu(msg->round);
	struct rdsib_jobs *jobs = state->jobs;
	struct rdsib_job job = {}, *slot;

	if (!round || !job_read(&job, msg))
		return RDSIB_R_BAD_OPERATION;
	if (rdsib_serial_after(jobs->round, round))
		return RDSIB_R_NONE;
	if (round != jobs->round)
		jobs_begin_round(state, path, round, job.id, now);
	if (path != jobs->path || job.id != jobs->received ||
	    jobs->received - jobs->answered == RDSIB_MAX_PARTS)
		return RDSIB_R_BAD_OPERATION;

	/* The data of a read may have been lost with its result. */
	slot = rdsib_job_of(jobs, jobs->received++);
	if (slot->id == job.id && slot->done && slot->access.opcode == job.access.opcode &&
	    job.access.opcode != RDSIB_OP_READ) {
		job.done = true;
		job.refused = slot->refused;
		job.value = slot->value;
	}
	*slot = job;
	state->used = now;
	return RDSIB_R_NONE;
}

/*
 * The job to start on @path now, or NULL. The caller passes it on with
 * rdsib_jobs_settle() or rdsib_jobs_move(), or tries again later.
 */
struct rdsib_job *rdsib_jobs_next(struct rdsib_jobs *jobs, const struct rdsib_path_state *path)
{
	u32 moves = jobs_moves(jobs);

	if (path != jobs->path || (moves && jobs->mover != path))
		return NULL;
	for (; jobs->started != jobs->received; jobs->started++) {
		struct rdsib_job *job = rdsib_job_of(jobs, jobs->started);

		if (job->done)
			continue;
		/* An atomic may be what tells others that the moves before it are over. */
		if (rdsib_opcode_atomic(job->access.opcode))
			return moves ? NULL : job;
		return moves < RDSIB_MAX_MOVES && jobs->moving < RDSIB_MAX_MOVING ? job : NULL;
	}
	return NULL;
}

/* The job needed no move. */
void rdsib_jobs_settle(struct rdsib_jobs *jobs, bool refused, u64 value)
{
	struct rdsib_job *job = rdsib_job_of(jobs, jobs->started++);

	job->done = true;
	job->refused = refused;
	job->value = value;
}

/* The job's move is posted. The result of a read can follow its data at once. */
void rdsib_jobs_move(struct rdsib_state *state, void *region, u64 now)
{
	struct rdsib_jobs *jobs = state->jobs;
	struct rdsib_job *job = rdsib_job_of(jobs, jobs->started++);
	struct rdsib_move *move = jobs_move(jobs, jobs->moves_begun++);
	bool writes = job->access.opcode == RDSIB_OP_WRITE;

	*move = (struct rdsib_move) { region, job->id, job->len, now + RDSIB_MOVE_MS, writes };
	jobs->mover = jobs->path;
	jobs->moving += job->len;
	job->done = !writes;
	rdsib_state_wake_at(state, move->deadline);
}

/*
 * Ends the oldest move on @path. Returns its region, or NULL if there is none. A write
 * that has landed @whole is done, even if the peer has asked for it again meanwhile.
 */
void *rdsib_jobs_moved(struct rdsib_jobs *jobs, const struct rdsib_path_state *path, bool whole)
{
	struct rdsib_move *move = jobs_move(jobs, jobs->moves_ended);
	struct rdsib_job *job = rdsib_job_of(jobs, move->id);

	if (!jobs_moves(jobs) || jobs->mover != path)
		return NULL;
	jobs->moves_ended++;
	jobs->moving -= move->len;
	if (whole && move->writes && job->id == move->id)
		job->done = true;
	return move->region;
}

/* Appends results, and returns how many. A frame can invalidate only one key. */
u8 rdsib_jobs_fill(struct rdsib_jobs *jobs, struct rdsib_frame *frame)
{
	struct rdsib_wire_result *msg;
	u8 count = 0;

	while (rdsib_jobs_due(jobs, jobs->path) && rdsib_frame_room(frame) >= sizeof(*msg)) {
		const struct rdsib_job *job = rdsib_job_of(jobs, jobs->answered);
		u64 value = job->value;

		if (rdsib_opcode_moves(job->access.opcode)) {
			if (frame->invalidates)
				break;
			frame->invalidates = true;
			frame->key = job->target.key;
			value = job->target.addr;
		}
		msg = rdsib_frame_put(frame, sizeof(*msg));
		*msg = (struct rdsib_wire_result) {
			.id = cpu_to_be64(job->id),
			.value = cpu_to_be64(value),
			.refused = job->refused,
		};
		jobs->answered++;
		count++;
	}
	return count;
}

void rdsib_jobs_path_gone(struct rdsib_jobs *jobs, const struct rdsib_path_state *path)
{
	if (jobs->path == path)
		jobs->path = NULL;
}

/* The peer is new, and so are its ids. The paths of its earlier life are down. */
void rdsib_jobs_restart(struct rdsib_state *state)
{
	struct rdsib_jobs *jobs = state->jobs;
	u32 n;

	for (n = jobs->moves_ended; n != jobs->moves_begun; n++)
		jobs_move(jobs, n)->writes = false;
	jobs->path = NULL;
	jobs->round = 0;
	memset(jobs->jobs, 0, sizeof(jobs->jobs));
}

void rdsib_jobs_tick(struct rdsib_state *state, u64 now)
{
	struct rdsib_jobs *jobs = state->jobs;

	if (!jobs_moves(jobs))
		return;
	state->used = now;
	if (jobs->mover->phase == RDSIB_UP &&
	    rdsib_state_reached(state, jobs_move(jobs, jobs->moves_ended)->deadline, now))
		rdsib_state_path_down(state, jobs->mover, RDSIB_R_ABANDONED, false, now);
}
